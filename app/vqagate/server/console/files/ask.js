import { callJson } from "./api.js";
import { byId, element } from "./dom.js";
import { currentFrame, watchFrame } from "./frame.js";
import { measures } from "./measures.js";

let asking = new AbortController();

function show(kind, title, statement, ...rest) {
  const head = element("h2", {}, element("span.sign", { ariaHidden: "true" }), title);
  const words = element(statement.length > 110 ? "p.statement.long" : "p.statement", { dir: "auto" }, statement);
  byId("result").replaceChildren(element(`div.verdict.${kind}`, {}, head, words, ...rest));
}

/** An answer must never stand beside another frame or question than its own. */
function clear() {
  asking.abort();
  byId("result").replaceChildren(element("p.waiting", {}, "The answer, or the reason for giving none, appears here."));
}

async function ask(event) {
  event.preventDefault();
  const frame = await currentFrame();
  clear();
  if (!frame) return show("error", "No frame", "Choose a frame first.");
  const body = new FormData();
  body.append("image", frame, "frame"); // a file's own name may be the patient's
  body.append("question", byId("question").value);
  body.append("frame_index", byId("index").value);
  const { signal } = (asking = new AbortController());
  byId("result").replaceChildren(element("p.waiting", {}, "Asking the model, and checking its answer…"));
  try {
    const headers = { "X-Case-ID": encodeURIComponent(byId("case").value) };
    const decision = await callJson("v1/ask", { method: "POST", body, headers, signal });
    if (signal.aborted) return;
    const facts = element("p.facts", {}, `${decision.samples_drawn} samples · ${(decision.timings_ms.total / 1000).toFixed(2)} s · ${decision.id}`);
    if (decision.decision === "answer") show("answer", "Answer", decision.answer, element("p", {}, decision.message), measures(decision), facts);
    else show("abstain", "No answer", decision.message, measures(decision), facts);
  } catch (error) {
    if (!signal.aborted) show("error", "Error: no answer", error.message);
  }
}

export function startAsk() {
  watchFrame(clear);
  for (const id of ["question", "index"]) byId(id).addEventListener("input", clear);
  byId("ask-form").addEventListener("submit", ask);
  clear();
}
