// The ask view: the newest decision in full, and beneath it the others on the same frame.
import { callJson } from "./api.js";
import { Card } from "./card.js";
import { asDataUrl, byId, element, submitOnEnter } from "./dom.js";
import { currentFrame, frameForm, showRegions, sourceState, watchFrame } from "./frame.js";
import { SILENT, gate } from "./heartbeat.js";
import { measures } from "./measures.js";
import { askInField, offerQuestions } from "./questions.js";
import { causeOf, headingOf, showAnswer, suggestionsIn } from "./said.js";

const DOUBLE_CLICK_MS = 800;
const GIVE_UP_MS = 10_000; // of the gate's silence
const WAITING = "Asking the model, and checking its answer…";
const field = byId("question");
let asking = new AbortController();
let last = { request: [], until: 0 };
let decided = []; // of { typed, decision }, on this frame and the newest first
let before = null; // the last of those on any frame that a follow-up can lean on

const askInstead = (question) => askInField(field, question);
const wording = ({ typed, decision }) => decision.question ?? typed;
const waiting = (words) => element("p.waiting", {}, words);

function verdict(kind, title, statement, ...rest) {
  const head = element("h2", {}, element("span.sign", { ariaHidden: "true" }), title);
  return element(`div.verdict.${kind}`, {}, head, statement, ...rest);
}

const failure = (title, words) => verdict("error", title, element("p.statement", {}, words));

function inFull(turn) {
  const { typed, decision } = turn;
  const asked = element("p.understood", { dir: "auto" }, wording(turn) === typed ? typed : `Understood as: ${wording(turn)}`);
  const facts = element("p.facts", {}, `${decision.samples_drawn} samples · ${((decision.timings_ms.total ?? 0) / 1000).toFixed(2)} s · ${decision.id}`);
  const grounds = (...first) => element("details", { open: decided.length === 1 }, element("summary", {}, "Why"), first, measures(decision), facts);
  const statement = element("p.statement", { dir: "auto" }, causeOf(decision));
  if (decision.answer === null) {
    return verdict("abstain", "No answer", asked, statement, element("p.suggestions", {}, suggestionsIn(decision.suggestions, askInstead)), grounds());
  }
  showAnswer(statement, decision);
  const said = element("p", { dir: "auto" }, decision.claims.length > 0 && `“${decision.answer}” `, decision.message);
  return verdict("answer", headingOf(decision), asked, statement, grounds(said));
}

function show(newest, earlier = decided) {
  const cards = earlier.map(({ typed, decision }) => {
    const card = new Card(typed, { choose: askInstead });
    card.show({ decision });
    return card.root;
  });
  byId("newest").replaceChildren(newest);
  byId("earlier").replaceChildren(...cards);
}

/** An answer must never stand beside another frame than its own. */
function clear() {
  asking.abort();
  decided = [];
  showRegions(undefined);
  show(waiting("The answer, or the reason for giving none, appears here."));
}

/** The chat route is the one that knows what was asked before. */
async function decide(frame, question, signal) {
  const headers = { "X-Case-ID": encodeURIComponent(byId("case").value.toWellFormed()) };
  if (!before) return callJson("v1/ask", { method: "POST", body: frameForm(frame, question), headers, signal });
  const messages = [
    { role: "user", content: wording(before) },
    { role: "assistant", content: before.decision.answer ?? "" },
    { role: "user", content: [{ type: "image_url", image_url: { url: await asDataUrl(new Blob([frame], { type: "image/png" })) } }, { type: "text", text: question }] },
  ];
  const body = JSON.stringify({ messages, frame_index: byId("index").value || null });
  const { gate: decision } = await callJson("v1/chat/completions", { method: "POST", body, headers: { ...headers, "Content-Type": "application/json" }, signal });
  if (!decision.id) throw new Error(decision.message); // an error, where the operator has those sent as replies
  return decision;
}

function showSilence() {
  if (last.until !== Infinity || asking.signal.aborted) return;
  const isSilent = gate.silentSince !== null;
  if (isSilent !== last.isSilent) show(isSilent ? failure("No answer yet", SILENT) : waiting(WAITING));
  last.isSilent = isSilent;
  if (!isSilent || performance.now() - gate.silentSince < GIVE_UP_MS) return;
  asking.abort();
  show(failure("Error: no answer", `${SILENT} Then ask again.`));
}

async function ask(event) {
  event.preventDefault();
  const typed = field.value.toWellFormed().trim();
  const request = [sourceState(), typed, ...["index", "case", "key"].map((id) => byId(id).value)];
  // Every request is put on record, so a second click on the same one must send nothing.
  const isRepeat = request.every((each, at) => each === last.request[at]) && performance.now() < last.until;
  if (isRepeat && !last.signal?.aborted) return;
  const mine = (last = { request, until: Infinity, isSilent: false });
  if (field === document.activeElement) field.select(); // so that the next question replaces it
  const { coming } = await currentFrame();
  asking.abort();
  const { signal } = (asking = new AbortController());
  mine.signal = signal;
  showRegions(undefined);
  show(waiting(WAITING));
  try {
    const frame = await coming;
    if (signal.aborted) return;
    if (!frame) return show(failure("No frame", "Choose a frame first."));
    const turn = { typed, decision: await decide(frame, typed, signal) };
    if (signal.aborted) return;
    const isRefused = ({ decision }) => decision.reasons.some((each) => ["unclear_question", "unfamiliar_question"].includes(each));
    if (!isRefused(turn)) before = turn;
    decided = [turn, ...decided.filter((each) => wording(each) !== wording(turn) && !isRefused(each))];
    show(inFull(turn), decided.slice(1));
    showRegions(turn.decision.regions);
  } catch (error) {
    if (!signal.aborted) show(failure("Error: no answer", error.message));
  } finally {
    mine.until = performance.now() + DOUBLE_CLICK_MS;
  }
}

export function startAsk() {
  watchFrame(clear);
  byId("index").addEventListener("input", clear);
  submitOnEnter(field);
  byId("ask-form").addEventListener("submit", ask);
  offerQuestions(field, byId("ask-offers"));
  gate.addEventListener("change", showSilence);
  clear();
}
