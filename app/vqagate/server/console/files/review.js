// The review view's keys, clicks and forms.
import { enlargeFrame } from "./detail.js";
import { byId } from "./dom.js";
import { fillForm, formOf, readAddress } from "./review/address.js";
import { exportRun } from "./review/filters.js";
import { isConfirmed, isSeen, isTyping } from "./review/intent.js";
import { WORDS, hasDrafts, keepTyped } from "./review/marks.js";
import { choose, load, loadMore, nextInList, nextInQueue, redraw, view } from "./review/rows.js";
import { canUndo, forgetUndo, mark, markable, saveNotes, saveWording, settle, skip, undo, unmark } from "./review/saving.js";
import { inTurn, isSaving, say } from "./review/turns.js";

const WORD_MS = 250;
let held = { keys: "" };
let isStepping = false; // through a filter's choices, by the arrow keys

export function refreshReview() {
  runHeld();
  const address = readAddress();
  fillForm(address);
  load(address);
}

const reload = () => load({ ...readAddress(), given: new URLSearchParams() });

function onFilterChange({ target }) {
  if (target.matches("select") && !isStepping) byId("detail").focus();
  reload();
}

function goTo(find) {
  forgetUndo();
  inTurn(async (isWanted) => {
    const row = await find();
    if (!row || !isWanted() || row === view.chosen) return;
    choose(row);
    say("");
  });
}

/** One key too many must not overwrite a mark, so changing one takes the key twice. */
function markByKey(key, verdict) {
  const row = markable();
  if (!row) return;
  const marked = row.mark?.verdict;
  if (marked && marked !== verdict && !isConfirmed(key)) {
    return say(`You marked this ${WORDS[marked]}. Press ${key.toUpperCase()} again to ${verdict ? "change that" : "take that back"}.`);
  }
  if (verdict) mark(row, verdict);
  else unmark(row);
}

const KEYS = {
  j: () => goTo(() => nextInList(1)),
  k: () => goTo(() => nextInList(-1)),
  r: () => markByKey("r", "right"),
  w: () => markByKey("w", "wrong"),
  c: () => markByKey("c", "unsure"),
  u: () => (canUndo() ? undo() : markByKey("u", null)),
  s: () => view.tab === "queue" && markable() && skip(view.chosen),
  e: typeCorrection,
  f: enlargeFrame,
};

function onKey(event) {
  if (byId("review-view").hidden || view.tab === "promise" || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (byId("enlarged").open) return void (event.key.toLowerCase() === "f" && !event.repeat && byId("enlarged").close());
  // A list of choices or a date has no use for letters, so they are commands there too.
  if (/^[a-z]$/i.test(event.key) && event.target.matches("select, [type=date]")) {
    event.preventDefault();
    byId("detail").focus();
  } else if (event.target.matches("input, select, textarea")) {
    if (event.key === "Enter" && event.target.id === "wording") saveWording(view.chosen);
    // Focus never leaves a text by itself: the rest of a word would arrive here as marks.
    if (event.key === "Escape" || (event.key === "Enter" && event.target.closest("#marking"))) byId("detail").focus();
    isStepping = event.key.startsWith("Arrow");
    return;
  }
  const key = { ArrowDown: "j", ArrowUp: "k" }[event.key] ?? event.key.toLowerCase();
  if (isTyping(event, Object.hasOwn(KEYS, key))) {
    takeHeld();
    return say("That looks like typing, so it marks nothing. Press E to type the right answer.");
  }
  if (!Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  if (event.repeat && !"jk".includes(key)) return;
  // "right lower" and "upper left" begin with a command, so those wait to see whether a word follows.
  const mayBeAWord = held.keys ? held.keys + key !== "we" : "rwcus".includes(key) && (key === "u" || isSeen());
  if (mayBeAWord) {
    held = { keys: takeHeld() + key, row: view.chosen, timer: setTimeout(runHeld, WORD_MS) };
  } else {
    runHeld();
    KEYS[key]();
  }
}

function takeHeld() {
  const { keys, row, timer } = held;
  clearTimeout(timer);
  held = { keys: "" };
  return row === view.chosen ? keys : "";
}

function runHeld() {
  for (const key of takeHeld()) KEYS[key]();
}

function typeCorrection() {
  if (canUndo()) say("What you type is for the decision on the screen. K goes back to the one before.");
  byId("reference").focus();
}

function onMarkingClick({ target, detail: clicks }) {
  if (!target.matches("button")) return;
  // Left on the button, Space would press it again for the next decision.
  byId("detail").focus();
  const row = clicks < 2 && markable();
  if (!row) return;
  if (target.dataset.mark) mark(row, target.dataset.mark);
  else if (target.dataset.settle) settle(row, target.dataset.settle);
  else ({ unmark, skip })[target.id](row);
}

function startSitting() {
  view.left = byId("sitting").elements.count.valueAsNumber;
  inTurn(async (isWanted) => {
    const row = await nextInQueue();
    if (!isWanted()) return;
    if (row) choose(row);
    say(row ? "" : "The queue has nothing more for you: each decision has a mark, or has been handed out.");
  });
}

/** A row stays on the screen when a mark takes it out of the filter, so the list is first read again. */
function exportList() {
  load({ ...readAddress(), given: new URLSearchParams(view.chosen ? { at: view.chosen.id } : {}) });
  inTurn(async () => say(await exportRun(view.listed)));
}

export function startReview() {
  document.addEventListener("keydown", onKey);
  for (const name of ["pointerdown", "focusin", "beforeunload"]) addEventListener(name, runHeld, true);
  for (const name of ["keyup", "pointerdown"]) addEventListener(name, () => (isStepping = false));
  for (const each of ["filters", "bound", "configuration"]) byId(each).addEventListener("change", onFilterChange);
  for (const tab of ["list", "queue", "promise"]) {
    formOf(tab).addEventListener("submit", (event) => {
      event.preventDefault();
      byId("detail").focus();
      (tab === "queue" ? startSitting : reload)();
    });
  }
  byId("list").addEventListener("click", ({ target }) => goTo(() => view.rows.find(({ id }) => id === target.closest("button")?.dataset.id)));
  byId("marking").addEventListener("click", onMarkingClick);
  byId("marking").addEventListener("input", ({ target }) => {
    forgetUndo();
    keepTyped(view.chosen, target);
    redraw();
  });
  byId("marking").addEventListener("focusout", ({ target }) => target.matches("input") && view.chosen && saveNotes(view.chosen));
  byId("more").addEventListener("click", () => inTurn(() => loadMore()));
  byId("export").addEventListener("click", exportList);
  byId("enlarged").addEventListener("click", () => byId("enlarged").close());
  addEventListener("beforeunload", (event) => (hasDrafts() || isSaving()) && event.preventDefault());
}
