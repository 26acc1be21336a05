// The panel of marks under a decision, and the notes that are typed there.
import { byId, element, setText } from "../dom.js";

export const WORDS = { right: "right", wrong: "wrong", unsure: "cannot tell", disputed: "disputed" };
const SIGNS = { right: "✓", wrong: "✗", unsure: "?", disputed: "≠" };
const FIELDS = ["reference", "type"];
// Notes that are not stored yet. They outlive a step to another decision, and belong to the key that typed them.
const drafts = new Map();
const wordings = new Map(); // the same for settlements

export const signed = (finding) => (WORDS[finding] ? `${SIGNS[finding]} ${WORDS[finding]}` : "");
export const notesIn = (mark) => ({ reference: mark?.reference ?? "", type: mark?.type ?? "" });
const nameOf = (row) => `${row.key} ${row.id}`;
const areSame = (one, other) => FIELDS.every((name) => one[name] === other[name]);
const typedIn = (id) => byId(id).value.replace(/[\0-\x1f\x7f]/g, " ").trim();

export const settlementOf = (row) => (row.settled ? row.review : null);
export const draftOf = (row) => drafts.get(nameOf(row));
export const wordingOf = (row) => wordings.get(nameOf(row));
export const hasDrafts = () => drafts.size + wordings.size > 0;
export const notesOf = (row) => draftOf(row) ?? notesIn(row.mark);
export const setDraft = (row, notes) => (notes ? drafts.set(nameOf(row), notes) : drafts.delete(nameOf(row)));
export const setWording = (row, words) => wordings.set(nameOf(row), words);

/** So that a second mark is made independently, unless the list was asked for by its marks. */
export const isCovered = (row) => !row.mark && !row.settled && row.other_marks?.length === 1 && !row.isListedByMark;

export function keepTyped(row, field) {
  if (field.id === "wording") setWording(row, typedIn("wording"));
  else setDraft(row, Object.fromEntries(FIELDS.map((name) => [name, typedIn(name)])));
}

export function dropTyped(row) {
  drafts.delete(nameOf(row));
  wordings.delete(nameOf(row));
}

/** What was typed while a save was under way is still a draft. */
export function dropDraftIfStored(row) {
  if (draftOf(row) && areSame(draftOf(row), notesIn(row.mark))) setDraft(row, null);
  if (wordingOf(row) === notesIn(settlementOf(row)).reference) wordings.delete(nameOf(row));
}

const nameIn = ({ reviewer, reviewer_name }) => reviewer_name ?? (reviewer ? `Reviewer ${reviewer}` : "A reviewer without a key");

function line(who, { verdict, reference, type }) {
  return element("li", {}, element("bdi", {}, who), ": ", element("b", {}, signed(verdict)),
    reference && [" — ", element("bdi", {}, reference)], type && [" · type ", element("bdi", {}, type)]);
}

function others(row) {
  if (row.blind || !(row.other_marks.length || row.settled)) return [];
  const list = element("ul", {}, row.settled && line(`Settled by ${nameIn(row.review)}`, row.review),
    row.mark && line("You", row.mark), row.other_marks.map((each) => line(nameIn(each), each)));
  return [isCovered(row) ? element("details", {}, element("summary", {}, "Show the other reviewer's mark"), list) : list];
}

function unsaved(row) {
  if (wordingOf(row) !== undefined) return row.settled ? "Not saved yet. Enter saves it." : "It is saved when you settle.";
  if (draftOf(row)) return row.mark ? "Not saved yet. Enter saves it." : "It is saved with your mark.";
  return "";
}

export function showMarks(row, isQueue) {
  byId("marking").hidden = !row || !(row.blind || row.evidence);
  if (!row) return;
  for (const button of byId("marking").querySelectorAll("[data-mark]")) {
    button.ariaPressed = String(button.dataset.mark === row.mark?.verdict);
  }
  for (const button of byId("marking").querySelectorAll("[data-settle]")) {
    button.ariaPressed = String(button.dataset.settle === settlementOf(row)?.verdict);
  }
  const texts = { ...notesOf(row), wording: wordingOf(row) ?? notesIn(settlementOf(row)).reference };
  for (const [name, text] of Object.entries(texts)) {
    // A field that is being typed in keeps its spaces and its caret.
    if (byId(name).value.trim() !== text) byId(name).value = text;
  }
  byId("other-marks").replaceChildren(...others(row));
  byId("settling").hidden = !row.can_be_settled;
  byId("skip").hidden = !isQueue;
  setText(byId("unsaved"), unsaved(row));
}
