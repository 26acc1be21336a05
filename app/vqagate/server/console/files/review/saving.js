// Every change of a mark. Each names its decision when it is asked for, and never when its turn comes.
import { call, callJson } from "../api.js";
import { byId } from "../dom.js";
import { writeAddress } from "./address.js";
import { showCounts } from "./filters.js";
import { forgetSeen, isSeen, startLooking } from "./intent.js";
import { WORDS, draftOf, dropDraft, dropDraftIfStored, notesIn, notesOf } from "./marks.js";
import { choose, nextInList, nextInQueue, recount, redraw, update, view } from "./rows.js";
import { inTurn, saveInTurn, say } from "./turns.js";

const COUNT_MS = 600;
// The last change, while the reviewer has done nothing else since: its row, and the mark that it replaced.
let last = null;
let counting = 0;

export const canUndo = () => view.rows.includes(last?.row);
export const forgetUndo = () => (last = null);

/** Not after every mark of a quick series, because it counts the whole store. A failure waits for the next mark. */
function countAgain() {
  clearTimeout(counting);
  counting = setTimeout(() => Promise.allSettled([showCounts(), view.tab === "queue" && recount()]), COUNT_MS);
}

async function put(row, route, fields) {
  const path = `v1/audit/decisions/${row.id}`;
  if (row.key !== byId("key").value) throw new Error("The key has changed since this decision was shown.");
  const body = JSON.stringify({ ...fields, replaces: route === "mark" ? row.mark_number : row.last_review_number });
  try {
    // With keepalive, it arrives even if the page is closed meanwhile.
    update(row, await callJson(`${path}/${route}`, { method: "PUT", body, keepalive: true, headers: { "Content-Type": "application/json" } }));
  } catch (error) {
    forgetUndo();
    if (error.code === "mark_changed") update(row, await callJson(`${path}/mark`));
    throw error;
  } finally {
    dropDraftIfStored(row);
    redraw();
  }
  countAgain();
}

/** Nothing else can be marked until the change is stored and the reviewer has seen what follows. */
function change(row, step) {
  forgetSeen();
  saveInTurn(async () => {
    try {
      await step();
    } finally {
      if (row === view.chosen) startLooking();
    }
  });
}

/** The chosen decision, if it has been on the screen long enough to be judged. */
export function markable() {
  if (!view.chosen || byId("marking").hidden) return null;
  if (isSeen()) return view.chosen;
  if (!byId("review-status").matches(".failed")) say("That came too soon after the last step, so it marked nothing.");
  return null;
}

function moveOn(row, words) {
  inTurn(async (isWanted) => {
    // A reviewer who has begun to type a correction is not done with this decision.
    const isDone = () => isWanted() && row === view.chosen && !document.activeElement.matches("#marking input");
    if (!isDone() || view.tab === "one") return;
    const next = await (view.tab === "queue" ? nextInQueue() : nextInList(1));
    if (!isDone()) return redraw();
    if (next) return choose(next);
    if (view.tab === "queue") writeAddress("queue");
    say(`${words()} That was the last one.`);
  });
}

export function mark(row, verdict) {
  // A correction that made the answer wrong would contradict it as a right one.
  const isWithdrawn = verdict === "right" && row.mark?.verdict === "wrong" && !draftOf(row);
  const notes = { ...notesOf(row), ...(isWithdrawn && { reference: "" }) };
  const made = (last = { row });
  const outcome = () => (view.tab === "queue" ? `, and the gate had ${row.reply.decision === "answer" ? "served" : "withheld"} that answer` : "");
  const words = () => `Your last mark was “${WORDS[verdict]}”${outcome()}.${row.disputed ? " Another reviewer disagrees." : ""} U undoes that.`;
  change(row, async () => {
    made.before = row.mark;
    await put(row, "mark", { verdict, ...notes });
    say(words());
  });
  moveOn(row, words);
}

export function unmark(row) {
  if (!row.mark) return say("You have not marked this decision.");
  const made = (last = { row });
  change(row, async () => {
    made.before = row.mark;
    await put(row, "mark", { verdict: null });
    dropDraft(row);
    redraw();
    say("Unmarked. U undoes that.");
  });
}

export function undo() {
  const made = last;
  forgetUndo();
  change(made.row, async () => {
    const { row, before } = made;
    if (view.rows.includes(row) && row !== view.chosen) choose(row);
    if (row.mark || before) await put(row, "mark", { verdict: before?.verdict ?? null, ...notesIn(before) });
    say(before ? `Undone. It is marked ${WORDS[before.verdict]} again.` : "Unmarked.");
  });
}

export function saveNotes(row) {
  if (!draftOf(row)) return;
  saveInTurn(async () => {
    dropDraftIfStored(row);
    const notes = draftOf(row);
    if (!notes || !(row.mark || row.settled)) return redraw();
    // A settlement is what counts, so a correction that stayed with one mark would never be used.
    if (row.settled) await put(row, "settlement", { verdict: row.review.verdict, ...notes });
    if (row.mark) await put(row, "mark", { verdict: row.mark.verdict, ...notes });
    else {
      dropDraft(row);
      redraw();
    }
    say("Saved.");
  });
}

export function settle(row, verdict) {
  const agreeing = [row.mark && { ...row.mark, ...notesOf(row) }, ...row.other_marks].filter((each) => each?.verdict === verdict);
  const notes = draftOf(row) ?? notesIn(agreeing.find((each) => each.reference) ?? agreeing[0]);
  forgetUndo();
  change(row, async () => {
    await put(row, "settlement", { verdict, ...notes });
    if (!row.mark) dropDraft(row);
    redraw();
    say(`Settled as ${WORDS[verdict]}.`);
  });
}

export function skip(row) {
  if (view.tab !== "queue" || (row.mark && !row.blind)) return;
  const words = () => "Skipped. It counts as wrong until somebody marks it.";
  forgetUndo();
  change(row, async () => {
    await call(`v1/audit/queue/${row.id}/skip`, { method: "POST" });
    row.skipped = true;
    countAgain();
    redraw();
    say(words());
  });
  moveOn(row, words);
}
