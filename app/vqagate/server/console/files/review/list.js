// The list of decisions. Its lines are changed in place, because a click is lost if its button is replaced.
import { byId, element, setText } from "../dom.js";
import { WORDS, draftOf, isCovered, signed, wordingOf } from "./marks.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" });

function facts(row) {
  const outcome = row.blind ? (row.skipped ? "skipped" : "to be marked") : row.reply.decision === "answer" ? "● served" : `○ ${row.reply.reasons[0]}`;
  const own = row.mark && row.mark.verdict !== row.finding && `you: ${WORDS[row.mark.verdict]}`;
  const marks = row.settled ? "settled" : !row.mark && row.other_marks?.length > 0 && "not by you";
  const draft = (draftOf(row) || wordingOf(row)) && "✎ note not saved";
  return [draft, outcome, marks, own, TIME.format(new Date(row.time))].filter(Boolean).join(" · ");
}

function newLine({ id, question }) {
  const button = element("button", { type: "button" }, element("bdi", {}, question || "(no question)"), element("b"), element("small"));
  button.dataset.id = id;
  return element("li", {}, button);
}

/** New rows come only at the end. */
export function showList(rows, chosen) {
  const list = byId("list");
  const ids = new Set(rows.map(({ id }) => id));
  for (const line of [...list.children]) if (!ids.has(line.firstChild.dataset.id)) line.remove();
  list.append(...rows.slice(list.children.length).map(newLine));
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rows.forEach((row, index) => {
    const button = list.children[index].firstChild;
    if (row === chosen) button.ariaCurrent = "true";
    setText(button.children[1], isCovered(row) ? "marked" : signed(row.finding));
    setText(button.children[2], facts(row));
  });
}
