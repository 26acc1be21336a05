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

async function fillIn(stored, samples, signal) {
  const path = `v1/audit/decisions/${stored.id}`;
  try {
    if (stored.has_frame) {
      const blob = await (await call(`${path}/frame`, { signal })).blob();
      if (!signal.aborted) showBlob(picture, blob);
    }
    await new Promise((done) => setTimeout(done, LINGER_MS));
    if (stored.evidence) samples.replaceChildren(...(await callJson(`${path}/meanings`, { signal })).map(group));
  } catch (error) {
    const plain = (stored.evidence?.generated_answers ?? []).map((text) => element("li", { dir: "auto" }, text));
    samples.replaceChildren(element("p", {}, `Not grouped. ${error.message}`), element("ul", {}, plain));
  }
}

function marking(review, mark) {
  const button = (verdict, words) =>
    element("button", { type: "button", ariaPressed: String(Boolean(verdict) && review?.verdict === verdict), onclick: () => mark(verdict) }, words);
  const field = (id, words, value, maxLength) =>
    element("label", {}, words, element("input", { id, value: value ?? "", maxLength, placeholder: "optional", autocomplete: "off", spellcheck: false }));
  return element("div.row.marking", {}, button("right", "✓ Right"), button("wrong", "✗ Wrong"), button(null, "Unmark"),
    field("reference", "Right answer ", review?.reference, 2000), field("type", "Type ", review?.type, 100));
}

export function showDetail(stored, mark) {
  loading.abort();
  showBlob(picture, null);
  if (!stored) return byId("detail").replaceChildren();
  const { evidence, reply } = stored;
  const answer = stored.signals.answer ?? evidence?.most_likely_answer;
  const samples = element("div", { id: "samples" }, evidence && "Grouping the samples by meaning…");
  const frame = stored.frame_sha256 ? `frame ${stored.frame_sha256.slice(0, 12)}${stored.has_frame ? "" : " (not kept)"}` : "no frame";
  const facts = [new Date(stored.time).toLocaleString(), stored.case && `case ${stored.case}`, frame, stored.route, stored.id];
  const said = element("div", {},
    element("h3", { dir: "auto" }, stored.question),
    element("p.facts", {}, !evidence ? "The model was not asked" : reply.decision === "answer" ? "Served answer" : "Withheld answer"),
    evidence && element("p.said", { dir: "auto" }, answer || "(empty)"),
    evidence && answer !== evidence.most_likely_answer &&
      element("details", {}, element("summary", {}, "The model's whole reply"), element("p.raw", { dir: "auto" }, evidence.most_likely_answer)),
    measures(reply));
  byId("detail").replaceChildren(element("div", {},
    element("div.evidence", {}, said, picture), evidence && marking(stored.review, mark), samples,
    element("p.facts", {}, facts.filter(Boolean).join(" · "))));
  fillIn(stored, samples, (loading = new AbortController()).signal);
}
