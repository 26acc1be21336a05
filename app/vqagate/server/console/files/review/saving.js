// Every change of a mark. Each names its decision when it is asked for, and never when its turn comes.
import { call, callJson } from "../api.js";
import { byId } from "../dom.js";
import { writeAddress } from "./address.js";
import { showCounts } from "./filters.js";
import { forgetSeen, isSeen, startLooking } from "./intent.js";
import { WORDS, draftOf, dropDraftIfStored, notesIn, notesOf, setDraft, setWording, settlementOf, wordingOf } from "./marks.js";
import { choose, nextInList, nextInQueue, readAgain, recount, redraw, update, view } from "./rows.js";
import { inTurn, saveInTurn, say } from "./turns.js";

const COUNT_MS = 600;
const OUT_OF_DATE = ["mark_changed", "decision_unknown", "not_in_queue"];
// The last change, while the reviewer has done nothing else since: its row and route, what it replaced, and what was typed.
let last = null;
let counting = 0;

export const canUndo = () => view.rows.includes(last?.row);
export const forgetUndo = () => (last = null);

/** Not after every mark of a quick series, because it counts the whole store. A failure waits for the next mark. */
function countAgain() {
  clearTimeout(counting);
  counting = setTimeout(() => Promise.allSettled([showCounts(view.listed), view.tab === "queue" && recount()]), COUNT_MS);
}

async function send(row, request) {
  if (row.key !== byId("key").value) throw new Error("The key has changed since this decision was shown.");
  try {
    await request();
  } catch (error) {
    forgetUndo();
    if (OUT_OF_DATE.includes(error.code)) await readAgain(row);
    throw error;
  } finally {
    dropDraftIfStored(row);
    redraw();
  }
  countAgain();
}

function put(row, route, fields) {
  const body = JSON.stringify({ ...fields, replaces: route === "mark" ? row.mark_number : row.last_review_number });
  // With keepalive, it arrives even if the page is closed meanwhile.
  const options = { method: "PUT", body, keepalive: true, headers: { "Content-Type": "application/json" } };
  return send(row, async () => update(row, await callJson(`v1/audit/decisions/${row.id}/${route}`, options)));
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
  const made = (last = { row, route: "mark" });
  const outcome = () => (view.tab === "queue" ? `, and the gate had ${row.reply.decision === "answer" ? "served" : "withheld"} that answer` : "");
  const dropped = isWithdrawn && row.mark.reference ? " That drops your correction." : "";
  const words = () => `Your last mark was “${WORDS[verdict]}”${outcome()}.${dropped}${row.disputed ? " Another reviewer disagrees." : ""} U undoes that.`;
  change(row, async () => {
    [made.before, made.draft] = [row.mark, draftOf(row)];
    await put(row, "mark", { verdict, ...notes });
    say(words());
  });
  moveOn(row, words);
}

export function unmark(row) {
  if (!row.mark) return say("You have not marked this decision.");
  const made = (last = { row, route: "mark" });
  change(row, async () => {
    [made.before, made.draft] = [row.mark, draftOf(row)];
    await put(row, "mark", { verdict: null });
    setDraft(row, null);
    redraw();
    say("Unmarked. U undoes that.");
  });
}

export function undo() {
  const made = last;
  forgetUndo();
  change(made.row, async () => {
    const { row, route, before, draft, wording } = made;
    if (view.rows.includes(row) && row !== view.chosen) choose(row);
    if ((route === "mark" ? row.mark : row.settled) || before) await put(row, route, { verdict: before?.verdict ?? null, ...notesIn(before) });
    if (draft) setDraft(row, draft);
    if (wording) setWording(row, wording);
    redraw();
    if (route === "mark") say(before ? `Undone. It is marked ${WORDS[before.verdict]} again.` : "Unmarked.");
    else say(before ? `Undone. It is settled as ${WORDS[before.verdict]} again.` : "Undone. It is not settled.");
  });
}

export function saveNotes(row) {
  if (!draftOf(row) && wordingOf(row) === undefined) return;
  saveInTurn(async () => {
    dropDraftIfStored(row);
    redraw();
    if (!row.mark || !draftOf(row)) return;
    await put(row, "mark", { verdict: row.mark.verdict, ...draftOf(row) });
    say("Saved.");
  });
}

/** Only when asked: a wording may be meant for another verdict, and the settlement may be somebody else's. */
export function saveWording(row) {
  saveInTurn(async () => {
    dropDraftIfStored(row);
    if (!row.settled || wordingOf(row) === undefined) return;
    await put(row, "settlement", { verdict: row.review.verdict, ...notesIn(row.review), reference: wordingOf(row) });
    say("Saved.");
  });
}

export function settle(row, verdict) {
  const made = (last = { row, route: "settlement" });
  change(row, async () => {
    // Someone who has no mark of their own can have meant their notes only for this.
    Object.assign(made, { before: settlementOf(row), wording: wordingOf(row), draft: !row.mark && draftOf(row) });
    const agreeing = (made.before?.verdict === verdict ? [made.before] : [row.mark, ...row.other_marks]).filter((each) => each?.verdict === verdict);
    const given = (name) => [...new Set(agreeing.map((each) => each[name]).filter(Boolean))];
    const typed = made.wording ?? (made.draft?.reference || undefined);
    if (typed === undefined && given("reference").length > 1) {
      forgetUndo();
      byId("wording").focus();
      return say("The corrections differ. Type the right answer here, and then settle.");
    }
    await put(row, "settlement", { verdict, reference: typed ?? given("reference")[0], type: made.draft?.type || given("type")[0] });
    const hasOwnCorrection = made.draft?.reference && made.draft.reference !== typed;
    if (made.draft && !hasOwnCorrection) setDraft(row, null);
    redraw();
    say(`Settled as ${WORDS[verdict]}. U undoes that.`);
  });
}

export function skip(row) {
  if (view.tab !== "queue" || (row.mark && !row.blind)) return;
  const words = () => "Skipped. It counts against the gate until somebody marks it.";
  forgetUndo();
  change(row, async () => {
    await send(row, () => call(`v1/audit/queue/${row.id}/skip`, { method: "POST" }));
    row.skipped = true;
    redraw();
    say(words());
  });
  moveOn(row, words);
}
