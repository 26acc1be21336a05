// What each question showed in the last minutes, to click back through.
import { byId, element, setText } from "../dom.js";

const SPANS = [30, 60, 120]; // in seconds. It takes the shortest that holds all
const strip = byId("strip");
const canvas = strip.querySelector("canvas");

export class Strip {
  #past = []; // of { watch, decision, frame }, as they came
  #kept = []; // those of the chosen moment, which may have left the strip
  chosen = null; // a time, or null while it shows the present

  constructor(onChoice) {
    const choose = (time) => {
      this.#kept = this.#past.filter(({ decision }) => decision.time <= time && time <= endOf(decision));
      this.chosen = time;
      onChoice();
    };
    this.leave = () => choose(null);
    strip.addEventListener("click", ({ offsetX }) => {
      const [start, length] = this.#range();
      const wanted = start + (length * offsetX) / strip.clientWidth;
      const times = this.#times();
      if (times.length) choose(times.findLast((time) => time <= wanted) ?? times[0]);
    });
    strip.addEventListener("keydown", (event) => {
      const [times, at] = [this.#times(), this.chosen ?? Infinity];
      const moves = { ArrowLeft: times.findLast((time) => time < at) ?? times[0], ArrowRight: times.find((time) => time > at), Home: times[0], End: null, Escape: null };
      if (!(event.key in moves)) return;
      event.preventDefault();
      choose(moves[event.key] ?? null);
    });
  }

  add(shown) {
    this.#past.push(shown);
    while (this.#past[0].decision.time < shown.decision.time - SPANS.at(-1)) this.#past.shift();
  }

  clear() {
    this.#past = this.#kept = [];
    this.chosen = null;
  }

  /** What that question showed at the chosen moment. */
  whenChosen(watch) {
    return this.#kept.findLast((each) => each.watch === watch);
  }

  /** Its decision on the frame of that time. */
  on(watch, time) {
    return [...this.#kept, ...this.#past].findLast((each) => each.watch === watch && each.decision.time === time)?.decision;
  }

  draw(watches) {
    const [names, [start, length]] = [byId("strip-names"), this.#range()];
    if (names.children.length !== watches.length) names.replaceChildren(...watches.map(() => element("li", { dir: "auto" })));
    watches.forEach(({ question }, at) => setText(names.children[at], question));
    [`${length} s earlier`, `${length / 2} s`, "newest"].forEach((words, at) => setText(byId("strip-times").children[at], words));
    Object.assign(canvas, { width: strip.clientWidth, height: strip.clientHeight });
    const [pen, style] = [canvas.getContext("2d"), getComputedStyle(strip)];
    const across = (time) => (canvas.width * (time - start)) / length;
    const row = canvas.height / Math.max(1, watches.length);
    watches.forEach((watch, number) => {
      const own = this.#past.filter((each) => each.watch === watch).map((each) => each.decision);
      own.forEach((decision, at) => {
        const { time, answer } = decision;
        const end = Math.min(own[at + 1]?.time ?? Infinity, endOf(decision));
        const [height, gap] = [answer === null ? 4 : row - 5, at > 0 && own[at - 1].answer !== answer ? 3 : 0];
        pen.fillStyle = style.getPropertyValue(answer === null ? "--abstain" : "--answer");
        pen.fillRect(across(time) + gap, (number + 1) * row - 2 - height, Math.max(1, across(end) - across(time) - gap + 1), height);
      });
    });
    pen.fillStyle = style.getPropertyValue("--text");
    const place = Math.max(start, this.chosen ?? Infinity);
    if (this.chosen !== null) pen.fillRect(across(place) - 2, 0, 5, canvas.height);
    strip.ariaValueNow = String(Math.round(100 * Math.min(1, (place - start) / length)));
  }

  #times() {
    return [...new Set(this.#past.map((each) => each.decision.time))].sort((one, other) => one - other);
  }

  #range() {
    const times = this.#times();
    const end = (times.at(-1) ?? 0) + 0.3;
    const length = SPANS.find((span) => end - span <= (times[0] ?? end)) ?? SPANS.at(-1);
    return [end - length, length];
  }
}

/** When it was to leave the screen, by this page's own clock, so that time lost on the network counts too. */
export const endOf = ({ time, age_ms, expires_ms }) => time + (age_ms + expires_ms) / 1000;
