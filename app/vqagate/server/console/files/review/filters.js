// What the forms ask for, the choices that they offer, and the export of what they show.
import { call, callJson } from "../api.js";
import { byId, element, setText } from "../dom.js";
import { WORDS } from "./marks.js";

let [hasReasons, asking] = [false, 0];

/** The form's filled fields, with days turned into times. */
export function queryOf(form, ...leftOut) {
  const fields = { ...Object.fromEntries(new FormData(form)), configuration: byId("configuration").value };
  const given = new URLSearchParams(Object.entries(fields).filter(([name, value]) => value.trim() && !leftOut.includes(name)));
  for (const [name, time] of [["since", "00:00"], ["until", "24:00"]]) {
    if (given.has(name)) given.set(name, new Date(`${given.get(name).padStart(10, "0")}T${time}`).toISOString());
  }
  return given;
}

/** In place, so that a list which is open stays open. */
function offer(select, value, words) {
  const option = [...select.options].find((each) => each.value === value) ?? select.appendChild(new Option("", value));
  setText(option, words);
}

const without = (given, ...names) => new URLSearchParams([...given].filter(([name]) => !names.includes(name)));
const fetchCounts = (listed) => callJson(`v1/audit/counts?${without(listed, "order")}`);

/** Of the list's filter, or nothing on the other tabs. */
export async function showCounts(listed) {
  const asked = ++asking;
  if (!listed) return setText(byId("count"), "");
  const { decisions, reviewed, findings, waiting_for_you: waiting } = await fetchCounts(listed);
  if (asked !== asking) return;
  const parts = Object.entries(findings).filter(([, count]) => count).map(([name, count]) => `${count} ${WORDS[name]}`);
  const hidden = waiting ? ` · ${waiting} left out until you mark ${waiting > 1 ? "them" : "it"} in the queue` : "";
  setText(byId("count"), `${reviewed} of ${decisions} reviewed${reviewed ? ": " : ""}${parts.join(", ")}${hidden}`);
}

export async function listConfigurations() {
  for (const { id, description } of await callJson("v1/audit/configurations")) {
    const source = `${description.backbone ?? "/v1/score"}${description.live ? " · live" : ""}`;
    offer(byId("configuration"), id, `${id} · ${source} · ${description.policy}`);
  }
}

export async function listReasons() {
  if (hasReasons) return;
  const known = (await callJson("openapi.json")).components.schemas.Reason.enum;
  for (const each of known.toSorted()) offer(byId("filters").elements.reason, each, each);
  hasReasons = true;
}

/** Of the list as it is on the screen. It returns what to tell the reviewer. */
export async function exportRun(listed) {
  if (!listed) return "";
  const given = without(listed, "order", "configuration");
  const [id, another] = (await fetchCounts(listed)).configurations;
  if (!id || another) return id ? "Choose one configuration to export." : "No decision in this list has been reviewed.";
  const run = await (await call(`v1/audit/configurations/${id}/run?${given}`)).blob();
  const href = URL.createObjectURL(run);
  element("a", { href, download: `run-${id}${given.size ? "-filtered" : ""}.jsonl` }).click();
  URL.revokeObjectURL(href);
  const rows = (await run.text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
  const unmarked = rows.filter((row) => ["skipped", "waiting"].includes(row.review_doubt)).length;
  const sample = unmarked ? `, and ${unmarked} without a mark from the sample's operations` : "";
  return `Exported ${rows.length - unmarked} reviewed${sample}.${given.size ? " They match the filter, so they are no fair sample to calibrate on." : ""}`;
}
