// The panel of marks under a decision, and the notes that are typed there.
import { byId, element, setText } from "../dom.js";

export const WORDS = { right: "right", wrong: "wrong", unsure: "cannot tell" };
const SIGNS = { right: "✓", wrong: "✗", unsure: "?" };
const FIELDS = ["reference", "type"];
// Notes that are not stored yet. They outlive a step to another decision, and belong to the key that typed them.
const drafts = new Map();

export const signed = (verdict) => (verdict ? `${SIGNS[verdict]} ${WORDS[verdict]}` : "");
export const notesIn = (mark) => ({ reference: mark?.reference ?? "", type: mark?.type ?? "" });
const nameOf = (row) => `${row.key} ${row.id}`;
const areSame = (one, other) => FIELDS.every((name) => one[name] === other[name]);

export const draftOf = (row) => drafts.get(nameOf(row));
export const hasDrafts = () => drafts.size > 0;
export const notesOf = (row) => draftOf(row) ?? notesIn(row.mark);
export const dropDraft = (row) => drafts.delete(nameOf(row));

export function keepTyped(row) {
  const typed = Object.fromEntries(FIELDS.map((name) => [name, byId(name).value.replace(/[\0-\x1f\x7f]/g, " ").trim()]));
  drafts.set(nameOf(row), typed);
}

/** What was typed while a save was under way is still a draft. */
export function dropDraftIfStored(row) {
  if (draftOf(row) && areSame(draftOf(row), notesIn(row.mark))) dropDraft(row);
}

function line(who, { verdict, reference, type }) {
  return element("li", {}, `${who}: `, element("b", {}, signed(verdict)),
    reference && [" — ", element("bdi", {}, reference)], type && [" · type ", element("bdi", {}, type)]);
}

/** A first mark is covered until this reviewer has made a second. In the sample, the gate does not even send it. */
function others(row) {
  if (row.marks_hidden) return [element("p.facts", {}, "Another reviewer has marked this. Their mark shows once you have made yours.")];
  if (row.blind || !row.other_marks.length) return [];
  const lines = row.other_marks.map((each) => line(each.reviewer ? `Reviewer ${each.reviewer}` : "A reviewer without a key", each));
  const list = element("ul", {}, row.mark && line("You", row.mark), lines, row.settled && line("Settled", row.review));
  if (row.mark || lines.length > 1) return [list];
  return [element("details", {}, element("summary", {}, "Show the other reviewer's mark"), list)];
}

export function showMarks(row, isQueue) {
  byId("marking").hidden = !row || !(row.blind || row.evidence);
  if (!row) return;
  for (const button of byId("marking").querySelectorAll("[data-mark]")) {
    button.ariaPressed = String(button.dataset.mark === row.mark?.verdict);
  }
  for (const button of byId("marking").querySelectorAll("[data-settle]")) {
    button.ariaPressed = String(Boolean(row.settled) && button.dataset.settle === row.review.verdict);
  }
  for (const name of FIELDS) {
    // A field that is being typed in keeps its spaces and its caret.
    if (byId(name).value.trim() !== notesOf(row)[name]) byId(name).value = notesOf(row)[name];
  }
  byId("other-marks").replaceChildren(...others(row));
  byId("settling").hidden = !row.disputed && !row.settled;
  byId("skip").hidden = !isQueue;
  setText(byId("unsaved"), !draftOf(row) ? "" : row.mark ? "Not saved yet. Enter saves it." : "It is saved with your mark.");
}
