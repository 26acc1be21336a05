// The list of decisions. Its lines are changed in place, because a click is lost if its button is replaced.
import { byId, element, setText } from "../dom.js";
import { draftOf, signed } from "./marks.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" });

function facts(row) {
  const outcome = row.blind ? (row.skipped ? "skipped" : "to be marked") : row.reply.decision === "answer" ? "● served" : `○ ${row.reply.reasons[0]}`;
  const hasOthers = row.marks_hidden || row.other_marks?.length > 0;
  const marks = row.disputed ? "disputed" : row.settled ? "settled" : hasOthers && "marked by another";
  return [draftOf(row) && "✎ note not saved", outcome, marks, TIME.format(new Date(row.time))].filter(Boolean).join(" · ");
}

function newLine({ id, question }) {
  const button = element("button", { type: "button" }, element("bdi", {}, question || "(no question)"), element("b"), element("small"));
  button.dataset.id = id;
  return element("li", {}, button);
}

/** `rows` only grows, or is emptied. */
export function showList(rows, chosen) {
  const list = byId("list");
  if (!rows.length) list.replaceChildren();
  list.append(...rows.slice(list.children.length).map(newLine));
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rows.forEach((row, index) => {
    const button = list.children[index].firstChild;
    if (row === chosen) button.ariaCurrent = "true";
    setText(button.children[1], signed(row.mark?.verdict));
    setText(button.children[2], facts(row));
  });
}
