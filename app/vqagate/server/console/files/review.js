import { call, callJson } from "./api.js";
import { showDetail } from "./detail.js";
import { byId, element } from "./dom.js";

const PAGE = 50;
const MARKS = { right: "✓ right", wrong: "✗ wrong" };
const filters = byId("filters");
let [rows, chosen, configurations] = [[], -1, []];
let listing = new AbortController();
// Keys may come faster than replies. Each waits its turn, so that it lands on the decision it was meant for.
let turn = Promise.resolve();

const say = (words) => (byId("review-status").textContent = words);

function inTurn(step) {
  const { signal } = listing;
  turn = turn.then(() => signal.aborted || step()).catch((error) => {
    if (error.name === "AbortError") return;
    say(error.message);
    listing.abort(); // keys that were typed ahead would now be one decision off
    listing = new AbortController();
  });
}

function query() {
  const given = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  for (const [name, time] of [["since", "00:00"], ["until", "24:00"]]) {
    if (given.has(name)) given.set(name, new Date(`${given.get(name)}T${time}`).toISOString());
  }
  given.set("limit", PAGE);
  if (rows.length) given.set("after", rows.at(-1).id);
  return given;
}

function line(stored, index) {
  const outcome = stored.reply.decision === "answer" ? "● served" : `○ ${stored.reply.reasons[0]}`;
  const facts = element("small", {}, `${outcome} · ${new Date(stored.time).toLocaleString()}`);
  const button = element("button", { type: "button", ariaCurrent: String(index === chosen), onclick: () => inTurn(() => choose(index)) },
    element("bdi", {}, stored.question || "(no question)"), element("b", {}, MARKS[stored.review?.verdict] ?? ""), facts);
  return element("li", {}, button);
}

function choose(index) {
  chosen = Math.min(Math.max(index, 0), rows.length - 1);
  byId("list").replaceChildren(...rows.map(line));
  byId("list").children[chosen]?.scrollIntoView({ block: "nearest" });
  showDetail(rows[chosen], (verdict) => inTurn(() => mark(verdict)));
}

async function loadMore() {
  const page = await callJson(`v1/audit/decisions?${query()}`, { signal: listing.signal });
  rows.push(...page);
  byId("more").hidden = page.length < PAGE;
  say(rows.length ? "" : "No decision matches.");
}

async function step(by) {
  if (chosen + by >= rows.length && !byId("more").hidden) await loadMore();
  choose(chosen + by);
}

async function mark(verdict) {
  const stored = rows[chosen];
  if (!stored?.evidence) return;
  const body = JSON.stringify({ verdict, reference: byId("reference").value, type: byId("type").value });
  const options = { method: "PUT", body, headers: { "Content-Type": "application/json" } };
  stored.review = await callJson(`v1/audit/decisions/${stored.id}/review`, options);
  if (rows[chosen] === stored) await step(verdict ? 1 : 0);
  say(verdict ? `Marked ${verdict}.` : "Unmarked.");
}

async function listChoices() {
  const { configuration, reason } = filters.elements;
  configurations = await callJson("v1/audit/configurations");
  const title = ({ id, description, reviewed, decisions }) =>
    `${id} · ${description.backbone ?? "/v1/score"} · ${description.policy} · ${reviewed} of ${decisions} reviewed`;
  const options = configurations.map((each) => new Option(title(each), each.id, false, each.id === configuration.value));
  configuration.replaceChildren(new Option("any", ""), ...options);
  if (reason.length === 1) {
    const known = (await callJson("openapi.json")).components.schemas.Reason.enum;
    reason.append(...known.toSorted().map((each) => new Option(each)));
  }
}

async function exportRun() {
  await listChoices();
  const wanted = filters.elements.configuration.value;
  const [use, another] = configurations.filter((each) => each.reviewed && (!wanted || each.id === wanted));
  if (!use || another) return say(use ? "Choose one configuration to export." : "Nothing has been reviewed here yet.");
  const href = URL.createObjectURL(await (await call(`v1/audit/configurations/${use.id}/run`)).blob());
  element("a", { href, download: `run-${use.id}.jsonl` }).click();
  URL.revokeObjectURL(href);
  say(`Exported the ${use.reviewed} reviewed of ${use.decisions} decisions.`);
}

export function refreshReview() {
  listing.abort();
  listing = new AbortController();
  inTurn(async () => {
    rows = [];
    byId("more").hidden = true;
    choose(0);
    await loadMore();
    choose(0);
    await listChoices();
  });
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  r: () => mark("right"),
  w: () => mark("wrong"),
  u: () => mark(null),
  e: () => byId("reference")?.focus(),
};

function onKey(event) {
  if (byId("review-view").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    const isNote = event.target.closest(".marking");
    if (event.key === "Escape" || (isNote && event.key === "Enter")) byId("detail").focus();
    return;
  }
  const key = { ArrowDown: "j", ArrowUp: "k" }[event.key] ?? event.key.toLowerCase();
  if (!Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  // A key that is held down may move, but must not mark decisions that nobody has looked at.
  if (!event.repeat || "jk".includes(key)) inTurn(KEYS[key]);
}

export function startReview() {
  document.addEventListener("keydown", onKey);
  filters.addEventListener("change", ({ target }) => {
    // Left in a list, R and W would choose among its options.
    if (target.matches("select")) byId("detail").focus();
    refreshReview();
  });
  filters.addEventListener("submit", (event) => {
    event.preventDefault();
    refreshReview();
  });
  byId("more").addEventListener("click", () => inTurn(() => loadMore().then(() => choose(chosen))));
  byId("export").addEventListener("click", () => inTurn(exportRun));
}
