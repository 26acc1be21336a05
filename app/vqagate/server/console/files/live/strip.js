// What each question showed in the last minutes, to click back through.
import { byId } from "../dom.js";

const SPAN_SECONDS = 120;
const SHORTEST_SPAN = 20;
const strip = byId("strip");
const canvas = strip.querySelector("canvas");

export class Strip {
  #past = []; // of { watch, decision, frame }, by time
  chosen = null; // a time, or null while it shows the present

  constructor(onChoice) {
    const choose = (time) => {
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
    while (this.#past[0].decision.time < shown.decision.time - SPAN_SECONDS) this.#past.shift();
  }

  clear() {
    this.#past = [];
    this.chosen = null;
  }

  /** What that question showed of the frame of that time. */
  at(watch, time) {
    return this.#past.findLast((each) => each.watch === watch && each.decision.time === time);
  }

  draw(watches) {
    Object.assign(canvas, { width: strip.clientWidth, height: strip.clientHeight });
    const [pen, style, [start, length]] = [canvas.getContext("2d"), getComputedStyle(strip), this.#range()];
    const across = (time) => (canvas.width * (time - start)) / length;
    const row = canvas.height / Math.max(1, watches.length);
    watches.forEach((watch, number) => {
      const own = this.#past.filter((each) => each.watch === watch).map((each) => each.decision);
      own.forEach(({ time, answer, expires_ms }, at) => {
        const end = Math.min(own[at + 1]?.time ?? this.#past.at(-1).decision.time + 0.5, time + expires_ms / 1000);
        const [height, gap] = [answer === null ? 4 : row - 5, at > 0 && own[at - 1].answer !== answer ? 3 : 0];
        pen.fillStyle = style.getPropertyValue(answer === null ? "--abstain" : "--answer");
        pen.fillRect(across(time) + gap, (number + 1) * row - 2 - height, Math.max(1, across(end) - across(time) - gap + 1), height);
      });
    });
    pen.fillStyle = style.getPropertyValue("--text");
    if (this.chosen !== null) pen.fillRect(across(this.chosen) - 2, 0, 5, canvas.height);
    strip.ariaValueNow = this.chosen === null ? "100" : String(Math.round((100 * (this.chosen - start)) / length));
  }

  #times() {
    return [...new Set(this.#past.map((each) => each.decision.time))];
  }

  #range() {
    const start = this.#past[0]?.decision.time ?? 0;
    return [start, Math.max(SHORTEST_SPAN, (this.#past.at(-1)?.decision.time ?? 0) + 1 - start)];
  }
}
