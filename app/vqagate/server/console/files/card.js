// One question with its answer. A standing question's card also holds the very frame that the answer is about.
import { element, setText, showBlob } from "./dom.js";
import { percent } from "./measures.js";
import { drawRegions, emptyMarks } from "./regions.js";
import { causeOf, headingOf, showAnswer, suggestionsIn } from "./said.js";

const HEADINGS = { no_view: "No view", stalled: "No video", unclear_question: "Unclear question", gate_failed: "Error" };

export class Card {
  #frame = null;
  #offered = "";

  /** `on` has `choose(question)` for a suggestion, and `remove()` if the question stands. */
  constructor(typed, on) {
    Object.assign(this, { typed, on });
    this.question = element("span", { dir: "auto" }, typed);
    this.asTyped = element("small", { dir: "auto" });
    this.heading = element("span");
    this.words = element("p.words", { dir: "auto" });
    this.facts = element("p.chance");
    this.suggestions = element("p.suggestions");
    this.picture = element("img", { alt: "The frame that this is about", hidden: true });
    this.marks = emptyMarks();
    const outcome = element("h2", {}, element("span.sign", { ariaHidden: "true" }), this.heading);
    this.root = element("li.card", {},
      element("h3", {}, this.question, " ", this.asTyped),
      on.remove && element("button.close", { type: "button", ariaLabel: "Stop watching this question", onclick: on.remove }, "✕"),
      element("div.told", {}, element("div", { ariaLive: "polite" }, outcome, this.words), this.facts, this.suggestions),
      on.remove && element("div.stage", {}, this.picture, this.marks));
  }

  /** Without a decision, `words` says why there is none. `age` is the frame's, in seconds. */
  show({ decision, frame, words = "", heading = "No answer" }, age) {
    const isAnswer = decision?.answer != null;
    if (decision) heading = isAnswer ? headingOf(decision) : (HEADINGS[decision.reasons[0]] ?? heading);
    this.root.className = `card ${isAnswer ? "answer" : heading === "Error" ? "error" : "abstain"}`;
    if (decision?.question) this.name(decision.question);
    setText(this.heading, heading);
    if (isAnswer) showAnswer(this.words, decision);
    else setText(this.words, decision ? causeOf(decision) : words);
    const facts = isAnswer ? [
      decision.probability_correct != null && `${percent(decision.probability_correct)} likely right`,
      age !== undefined && `${age.toFixed(1)} s old`,
      decision.certificate && `certified to ${percent(decision.certificate.max_risk)} wrong`,
    ] : [];
    setText(this.facts, facts.filter(Boolean).join(" · "));
    this.facts.title = decision?.certificate?.statement ?? "";
    // A button that is replaced under a finger takes no tap.
    const suggestions = decision?.suggestions ?? [];
    if (this.#offered !== (this.#offered = suggestions.join())) this.suggestions.replaceChildren(...suggestionsIn(suggestions, this.on.choose));
    if (frame !== this.#frame) showBlob(this.picture, (this.#frame = frame)?.blob);
    drawRegions(this.marks, frame && decision?.regions, frame?.aspect);
  }

  name(understood) {
    setText(this.question, understood);
    setText(this.asTyped, understood === this.typed ? "" : `for “${this.typed}”`);
  }
}
