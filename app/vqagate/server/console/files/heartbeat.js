// Whether the gate still answers. A frozen gate or a cut network closes no connection, so it is asked all the time.
import { call } from "./api.js";
import { byId, setText } from "./dom.js";

const PAUSE_MS = 600;
const PATIENCE_MS = 1800;
export const SILENT = "The gate does not answer. Check the network and the gate.";

/** It fires `change` after each question to the gate, and `ready` whenever the gate has become so. */
export const gate = Object.assign(new EventTarget(), { isReady: false, silentSince: null, hasSpecialist: false });

async function feel() {
  const [asked, asking] = [performance.now(), new AbortController()];
  const timer = setTimeout(() => asking.abort(), PATIENCE_MS);
  const fault = await call("readyz", { signal: asking.signal }).then(() => null, (error) => error);
  clearTimeout(timer);
  const [isSilent, wasReady] = [Boolean(fault?.isUnreachable || fault?.name === "AbortError"), gate.isReady];
  Object.assign(gate, { isReady: !fault, silentSince: isSilent ? (gate.silentSince ?? asked) : null });
  setText(byId("service"), isSilent ? "No contact" : fault ? `Not ready. ${fault.message}` : "Ready");
  byId("service").classList.toggle("failing", !gate.isReady);
  byId("silence").hidden = !isSilent;
  gate.dispatchEvent(new Event("change"));
  if (gate.isReady && !wasReady) gate.dispatchEvent(new Event("ready"));
  setTimeout(feel, PAUSE_MS);
}

export const startHeartbeat = feel;
