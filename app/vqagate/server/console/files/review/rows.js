// The decisions on the screen, where they come from, and which one is chosen.
import { callJson } from "../api.js";
import { showDetail } from "../detail.js";
import { byId, setText } from "../dom.js";
import { caseOf, showTab, writeAddress } from "./address.js";
import { listConfigurations, listReasons, queryOf, showCounts } from "./filters.js";
import { forgetSeen, startLooking } from "./intent.js";
import { showList } from "./list.js";
import { dropTyped, showMarks } from "./marks.js";
import { fetchPromise, showPromise, stillNeeded } from "./promise.js";
import { afterSaves, dropSteps, say } from "./turns.js";

const [PAGE, LONGEST_PAGE, FURTHEST_PLACE] = [50, 200, 2000];
/** `listed` is the filter of the rows, and `left` is how many more the queue may hand out in this sitting. */
export const view = { tab: "list", rows: [], chosen: null, listed: null, left: 0 };
let promise = null; // as it stood when the queue last asked
let loads = 0;

/** A row remembers the key that it was read with, so that no mark is stored under another's name. */
const read = async (path, options) => {
  const key = byId("key").value;
  return [await callJson(`v1/audit/${path}`, options)].flat().filter(Boolean).map((row) => ({ ...row, key }));
};

const isOpen = (row) => !row.skipped && (row.blind || !row.mark);

export function redraw() {
  showList(view.rows, view.chosen);
  showMarks(view.chosen, view.tab === "queue");
  const left = view.left + view.rows.filter(isOpen).length;
  setText(byId("progress"), [left && `${left} left in this sitting.`, promise && stillNeeded(promise)].filter(Boolean).join(" "));
}

export function choose(row) {
  // Leaving a note's field saves it, which must happen while its own decision is the chosen one.
  if (document.activeElement.matches("#marking input")) byId("detail").focus();
  view.chosen = row ?? null;
  forgetSeen();
  redraw();
  showDetail(view.chosen, startLooking);
  if (!row) return;
  byId("list").querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
  writeAddress(view.tab, { at: row.id, left: view.left, case_of: view.tab === "list" && view.listed.has("case") && view.rows.find((each) => each.case)?.id });
}

/** Its object stays the same, because saves that are waiting hold it. */
export function update(row, fresh) {
  const { blind, key, isListedByMark } = row;
  for (const name of Object.keys(row)) delete row[name];
  Object.assign(row, fresh, { key, isListedByMark });
  if (row === view.chosen && row.blind !== blind) showDetail(row, startLooking);
  redraw();
}

/** After a change that was refused as out of date. An erased decision leaves the screen. */
export async function readAgain(row) {
  try {
    update(row, await callJson(`v1/audit/decisions/${row.id}/mark`));
  } catch (error) {
    if (error.code !== "decision_unknown") throw error;
    const place = view.rows.indexOf(row);
    view.rows = view.rows.filter((each) => each !== row);
    dropTyped(row);
    if (row === view.chosen) choose(view.rows[place]);
    redraw();
    throw new Error(`That decision has been erased.${view.tab === "queue" ? " Start draws another." : ""}`);
  }
}

export async function loadMore(limit = PAGE) {
  const [load, given] = [loads, new URLSearchParams(view.listed)];
  given.set("limit", limit);
  if (view.rows.length) given.set("after", view.rows.at(-1).id);
  const page = await read(`decisions?${given}`);
  if (load !== loads) return;
  const isListedByMark = given.has("verdict") && given.get("verdict") !== "unmarked_by_me";
  view.rows.push(...page.filter(({ id }) => !view.rows.some((row) => row.id === id)).map((row) => ({ ...row, isListedByMark })));
  byId("more").hidden = page.length < limit;
  redraw();
}

export async function recount() {
  const [load, found] = [loads, await fetchPromise(promise?.configuration, byId("sitting").elements.purpose.value)];
  if (load !== loads) return;
  promise = found;
  redraw();
}

/** The row that follows in the queue: one that is open, or else a newly drawn one. */
export async function nextInQueue() {
  const [load, open] = [loads, view.rows.find(isOpen)];
  if (open || view.left <= 0) return open;
  // A sitting stays with the configuration that it began in, though another may be used meanwhile.
  const defaults = promise?.configuration ? { configuration: promise.configuration } : {};
  const given = new URLSearchParams({ ...defaults, ...Object.fromEntries(queryOf(byId("sitting"), "count")) });
  const [drawn] = await read(`queue/next?${given}`, { method: "POST" });
  if (load !== loads) return undefined;
  view.left = drawn ? view.left - 1 : 0;
  const known = view.rows.find(({ id }) => id === drawn?.id);
  if (known) update(known, drawn);
  else if (drawn) view.rows.push(drawn);
  return known ?? drawn;
}

export async function nextInList(by) {
  const index = view.rows.indexOf(view.chosen) + by;
  if (index >= view.rows.length && !byId("more").hidden) await loadMore();
  return view.rows[index];
}

const LOADERS = {
  async list({ given }, isWanted) {
    const name = await caseOf({ given });
    if (!isWanted()) return;
    if (name) byId("filters").elements.case.value = name;
    view.listed = queryOf(byId("filters"));
    const place = () => view.rows.find(({ id }) => id === given.get("at"));
    await loadMore();
    while (isWanted() && given.has("at") && !place() && !byId("more").hidden && view.rows.length < FURTHEST_PLACE) await loadMore(LONGEST_PAGE);
    if (!isWanted()) return;
    if (view.rows.length) return choose(place() ?? view.rows[0]);
    const [ofTheCase] = view.listed.has("case") ? await read(`decisions?${new URLSearchParams({ case: view.listed.get("case"), limit: 1 })}`) : [];
    if (!isWanted()) return;
    writeAddress("list", { case_of: ofTheCase?.id });
    say("No decision matches.");
  },
  async one({ id }, isWanted) {
    if (!/^[0-9a-f]{1,32}$/.test(id)) throw new Error("No decision has this id.");
    const found = await read(`decisions/${id}/mark`);
    if (isWanted()) choose((view.rows = found)[0]);
  },
  async queue({ given }, isWanted) {
    const found = await read(`queue?${queryOf(byId("sitting"), "count", "purpose", "since", "second_opinions")}`);
    if (!isWanted()) return;
    [view.rows, view.left] = [found, Number(given.get("left")) || 0];
    writeAddress("queue");
    choose(found.find(({ id }) => id === given.get("at")) ?? found.find(isOpen));
    if (!view.chosen) say("Press Start, and the gate draws decisions at random.");
    await recount();
  },
  async promise(_, isWanted) {
    const found = await fetchPromise().catch((error) => {
      if (isWanted()) byId("bound").hidden = false; // it may hold what was refused
      throw error;
    });
    if (!isWanted()) return;
    showPromise(found);
    writeAddress("promise");
  },
};

export function load(address) {
  const mine = ++loads;
  dropSteps();
  promise = null;
  choose(null);
  Object.assign(view, { tab: address.tab, rows: [], listed: null, left: 0 });
  showCounts(null);
  byId("more").hidden = true;
  redraw();
  showPromise(null);
  showTab(address.tab);
  say("");
  afterSaves(async () => {
    if (mine === loads) await LOADERS[address.tab](address, () => mine === loads);
    if (mine === loads) await Promise.all([showCounts(view.listed), listConfigurations(), listReasons()]);
  });
}
