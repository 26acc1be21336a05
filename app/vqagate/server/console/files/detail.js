// One decision, as a reviewer sees it.
import { call, callJson } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { measures } from "./measures.js";

// Someone who is only passing through should not set the models to work.
const LINGER_MS = 150;
const picture = element("img", { alt: "The frame in question" });
let loading = new AbortController();

function group({ is_the_answer, wordings }) {
  const count = wordings.reduce((sum, each) => sum + each.count, 0);
  const title = `${count} ${is_the_answer ? "with the answer's meaning" : "with another meaning"}`;
  const lines = wordings.map((each) => element("li", {}, element("b", {}, `${each.count}×`), element("bdi", {}, each.text || "(empty)")));
  return element(is_the_answer ? "div.meaning.agrees" : "div.meaning", {}, element("h4", {}, title), element("ul", {}, lines));
}

async function loadFrame(row, holder, signal) {
  try {
    const blob = await (await call(`v1/audit/decisions/${row.id}/frame`, { signal })).blob();
    if (signal.aborted) return;
    showBlob(picture, blob);
    await picture.decode();
  } catch (error) {
    holder.replaceWith(element("p.facts.frame", {}, `The frame cannot be shown. ${error.message}`));
  }
}

async function loadSamples(row, samples, signal) {
  try {
    await new Promise((done) => setTimeout(done, LINGER_MS));
    samples.replaceChildren(...(await callJson(`v1/audit/decisions/${row.id}/meanings`, { signal })).map(group));
  } catch (error) {
    const plain = row.evidence.generated_answers.map((text) => element("li", { dir: "auto" }, text));
    samples.replaceChildren(element("p", {}, `Not grouped. ${error.message}`), element("ul", {}, plain));
  }
}

export function enlargeFrame() {
  if (picture.hidden) return;
  byId("enlarged").firstChild.src = picture.src;
  byId("enlarged").showModal();
}

function unjudged({ answer }) {
  return [element("p.facts", {}, "The model's answer"), element("p.said", { dir: "auto" }, answer || "(empty)"),
    element("p.facts", {}, "What the gate made of it shows once you have marked it.")];
}

function judged({ evidence, reply, signals, configuration }) {
  const by = reply.answered_by === "specialist" ? " of the specialist" : configuration.specialist ? " of the general model" : "";
  const answer = signals.answer ?? evidence?.most_likely_answer;
  return [
    element("p.facts", {}, !evidence ? "The model was not asked" : `${reply.decision === "answer" ? "Served" : "Withheld"} answer${by}`),
    evidence && element("p.said", { dir: "auto" }, answer || "(empty)"),
    evidence && answer !== evidence.most_likely_answer &&
      element("details", {}, element("summary", {}, "The model's whole reply"), element("p.raw", { dir: "auto" }, evidence.most_likely_answer)),
    ...measures(reply),
  ];
}

/** `onShown` is called when the frame is on the screen too. */
export async function showDetail(row, onShown) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  byId("enlarged").close();
  showBlob(picture, null);
  if (!row) return byId("shown").replaceChildren();
  const samples = row.evidence && element("div", { id: "samples" }, "Grouping the samples by meaning…");
  const frame = row.frame_sha256 ? `frame ${row.frame_sha256.slice(0, 12)}${row.has_frame ? "" : " (not kept)"}` : "no frame";
  const facts = [new Date(row.time).toLocaleString(), row.case && `case ${row.case}`, frame, row.in_sample && "in the sample", row.route];
  const holder = row.has_frame && element("button.frame", { type: "button", title: "Enlarge the frame", onclick: enlargeFrame }, picture);
  const link = element("a", { href: `#review/${row.id}` }, row.id);
  const texts = element("div.evidence", {}, element("h3", { dir: "auto" }, row.question), row.blind ? unjudged(row) : judged(row),
    samples, element("p.facts", {}, `${facts.filter(Boolean).join(" · ")} · `, link));
  byId("shown").replaceChildren(...[texts, holder].filter(Boolean));
  if (holder) await loadFrame(row, holder, signal);
  if (signal.aborted) return;
  onShown();
  if (samples) await loadSamples(row, samples, signal);
}
