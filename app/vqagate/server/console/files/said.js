// A decision's words, for reading at a distance.
import { element } from "./dom.js";
import { gate } from "./heartbeat.js";
import { offer } from "./questions.js";

const LONGEST_SUBJECT = 40; // a longer one only repeats the question
const LONGEST_PLAIN_ANSWER = 90; // a longer one says more than its claims

const valueOf = ({ value, unit, partial }) =>
  Array.isArray(value) ? (value.join(", ") || "none") + (partial ? ", and perhaps more" : "") : `${value} ${unit ?? ""}`.trim();

/** The "no" of "the duct is not visible" is no answer to "Where is the duct?", and a box's numbers mean nothing. */
const isPlain = ({ kind }, answer) => (kind === "yes_no" ? /^\W*(yes|no)\b/i.test(answer) : kind !== "box" && kind !== "point");

/** Each claim as its subject and its value, or else the model's own words. The longer it is, the smaller its type. */
export function showAnswer(target, { answer, claims }) {
  const parts = claims.length && answer.length <= LONGEST_PLAIN_ANSWER * claims.length && claims.every((each) => isPlain(each, answer))
    ? claims.map((each) => element("span.claim", {}, each.subject.length <= LONGEST_SUBJECT && element("span.subject", {}, `${each.subject} `), element("b", {}, valueOf(each))))
    : [element("b", {}, answer)];
  const text = parts.map((each) => each.textContent).join("");
  // Only when it differs, so that a screen reader speaks each change once.
  if (target.textContent !== text) target.replaceChildren(...parts);
  target.style.setProperty("--length", Math.max(...parts.map((each) => each.textContent.length)));
}

export const causeOf = ({ message }) => message.replace(/^No answer is given, because (.)/, (_, first) => first.toUpperCase());

export const suggestionsIn = (suggestions, choose) => (suggestions.length ? ["You may ask:", ...suggestions.map((each) => offer(each, choose))] : []);

/** Of an answer. Beside a specialist, the general model's is named, since it sees far less. */
export function headingOf(decision) {
  if (gate.hasSpecialist && decision.answered_by === "backbone") return "General model's answer";
  return decision.partial ? "Partial answer" : "Answer";
}
