// What the forms ask for, the choices that they offer, and the export of what they show.
import { call, callJson } from "../api.js";
import { byId, element, setText } from "../dom.js";

let [configurations, hasReasons, asking] = [[], false, 0];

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

const chosenUses = () => configurations.filter(({ id }) => [id, ""].includes(byId("configuration").value));

export async function showCounts() {
  const asked = ++asking;
  const found = await callJson("v1/audit/configurations");
  if (asked !== asking) return;
  configurations = found;
  for (const { id, description, reviewed, decisions } of configurations) {
    const source = `${description.backbone ?? "/v1/score"}${description.live ? " · live" : ""}`;
    offer(byId("configuration"), id, `${id} · ${source} · ${description.policy} · ${reviewed} of ${decisions} reviewed`);
  }
  const sum = (name) => chosenUses().reduce((total, each) => total + each[name], 0);
  setText(byId("count"), `${sum("reviewed")} of ${sum("decisions")} reviewed`);
}

export async function listReasons() {
  if (hasReasons) return;
  const known = (await callJson("openapi.json")).components.schemas.Reason.enum;
  for (const each of known.toSorted()) offer(byId("filters").elements.reason, each, each);
  hasReasons = true;
}

/** It returns what to tell the reviewer. */
export async function exportRun() {
  const given = queryOf(byId("filters"), "order", "configuration");
  await showCounts();
  const [use, another] = chosenUses().filter((each) => each.reviewed);
  if (!use || another) return use ? "Choose one configuration to export." : "Nothing has been reviewed here yet.";
  const run = await (await call(`v1/audit/configurations/${use.id}/run?${given}`)).blob();
  if (!run.size) return "No reviewed decision matches the filter.";
  const href = URL.createObjectURL(run);
  element("a", { href, download: `run-${use.id}${given.size ? "-filtered" : ""}.jsonl` }).click();
  URL.revokeObjectURL(href);
  const rows = (await run.text()).split("\n").length - 1;
  return `Exported ${rows} of ${use.decisions} decisions.${given.size ? " They match the filter, so they are no fair sample to calibrate on." : ""}`;
}
