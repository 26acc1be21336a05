// The tab, the filters and the place lie in the address, so that a reload keeps them.
// A case's name is patient text. The address names one of its decisions instead.
import { callJson } from "../api.js";
import { byId } from "../dom.js";

const FORMS = { list: "filters", queue: "sitting", promise: "bound" };
const PATHS = { list: "#review", queue: "#review/queue", promise: "#review/promise" };

export const formOf = (tab) => byId(FORMS[tab]);

export function readAddress() {
  const [, part = "", query = ""] = location.hash.match(/^#review(?:\/([^?]*))?(?:\?(.*))?/) ?? [];
  const tab = part === "" ? "list" : part === "queue" || part === "promise" ? part : "one";
  return { tab, id: part, given: new URLSearchParams(query) };
}

/** An address without filters leaves the form as it is, so that a look at another tab loses nothing. */
export function fillForm({ tab, given }) {
  if (!given.size || !formOf(tab)) return;
  formOf(tab).reset();
  byId("configuration").value = "";
  for (const [name, value] of given) {
    const field = name === "configuration" ? byId(name) : formOf(tab).elements.namedItem(name);
    if (!field) continue;
    field.value = value;
    const isYetToBeListed = ["reason", "configuration", "calibration", "bound"].includes(name) && field.value !== value && value.length <= 200;
    if (isYetToBeListed) field.add(new Option(value, value, false, true));
  }
}

export async function caseOf({ given }) {
  if (!/^[0-9a-f]{1,32}$/.test(given.get("case_of"))) return null;
  return (await callJson(`v1/audit/decisions/${given.get("case_of")}/mark`)).case;
}

export function writeAddress(tab, place = {}) {
  if (!formOf(tab) || byId("review-view").hidden || readAddress().tab !== tab || !location.hash.startsWith("#review")) return;
  const fields = { ...Object.fromEntries(new FormData(formOf(tab))), configuration: byId("configuration").value, ...place };
  const given = new URLSearchParams(Object.entries(fields).filter(([name, value]) => value && name !== "case"));
  history.replaceState(null, "", `${PATHS[tab]}${given.size ? "?" : ""}${given}`);
}

export function showTab(tab) {
  byId("review-view").dataset.tab = tab;
  for (const [name, form] of Object.entries(FORMS)) byId(form).hidden = name !== tab || name === "promise"; // that one waits for its reply
  for (const link of byId("tabs").children) link.ariaCurrent = link.hash === PATHS[tab] ? "page" : null;
  byId("promise").hidden = tab !== "promise";
  byId("detail").hidden = byId("keys").hidden = tab === "promise";
  byId("list-pane").hidden = tab === "promise" || tab === "one";
  byId("configuration").options[0].text = tab === "list" || tab === "one" ? "any" : "the one in use";
}
