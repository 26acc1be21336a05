// The live view: frames go out, and each standing question shows its newest decision until that expires.
import { Card } from "../card.js";
import { asDataUrl, byId, setText, showBlob, submitOnEnter } from "../dom.js";
import { SILENT, gate } from "../heartbeat.js";
import { offerQuestions } from "../questions.js";
import { drawRegions } from "../regions.js";
import { snapshot } from "../video.js";
import { LiveSocket } from "./socket.js";
import { stopSource, video, watchSource } from "./source.js";
import { Strip, endOf } from "./strip.js";

const FRAME_MS = 125;
const LONGEST_SIDE = 1280;
const MAX_WATCHES = 8;
const SENT_SECONDS = 30;
const TICK_MS = 250;
const ROUND_SECONDS = 1; // a frame so much older than the newest is a slower model's
const LEAST_ABSTENTION_SECONDS = 2;
const STORED = "vqagate.questions";
const WAITING = { words: "Waiting for the gate's decision." };

const watches = new Set(); // of { name, typed, question, card, shown, expiry }
const sent = new Map(); // the frames that may still be decided on, by time
const strip = new Strip(render);
// Connecting again would begin the erased case anew.
const erased = () => stopSource("The records of this session were erased, so it has ended.");
const socket = new LiveSocket({ open: reopen, decision: receive, erased, fault });
const seconds = () => Math.round(performance.now()) / 1000;
let names = 0;
let scene = 0; // it counts the breaks in the picture
let onStage;
let resumes = false; // the video, when this view is back

/** Why no question can have a decision now. */
function obstacle() {
  if (gate.silentSince !== null) return { heading: "Error", words: SILENT };
  if (video.hidden) return { heading: "No video", words: "Choose a video, a camera or a screen." };
  if (video.paused) return { heading: "No video", words: video.ended ? "The video has ended." : "The video is paused." };
}

const shownBy = (watch) =>
  strip.chosen === null ? (obstacle() ?? watch.shown) : (strip.whenChosen(watch) ?? { words: "No decision stood at that moment." });

function showCards() {
  for (const watch of watches) {
    const shown = shownBy(watch);
    watch.card.show(shown, shown.decision && strip.chosen === null ? seconds() - shown.decision.time : undefined);
  }
}

function render() {
  const isPast = strip.chosen !== null;
  const all = [...watches].map(shownBy).filter((each) => each.frame);
  // Over the moving video a region would trail behind its instrument. So the stage shows a frame that the questions have seen.
  const times = all.map((each) => each.decision.time);
  const time = Math.min(...times.filter((each) => each > Math.max(...times) - ROUND_SECONDS));
  const frame = all[times.indexOf(time)]?.frame;
  const standing = all.filter((each) => each.decision.answer !== null);
  showCards();
  if (onStage !== frame) showBlob(byId("live-frame"), (onStage = frame)?.blob);
  drawRegions(byId("live-marks"), standing.flatMap(({ watch }) => strip.on(watch, time)?.regions ?? []), frame?.aspect);
  byId("live-view").classList.toggle("past", isPast);
  byId("live-view").classList.toggle("idle", !isPast && !video.hidden && (video.paused || !watches.size));
  byId("live-banner").hidden = !isPast;
  setText(byId("live-banner").firstChild, `Not live${frame ? `: ${frame.place}` : ""}`);
  strip.draw([...watches]);
}

function set(watch, shown) {
  clearTimeout(watch.expiry);
  watch.shown = shown;
}

/** Under a new name, so that no decision on the way is taken for its own. */
function announce(watch) {
  if (watch.name) socket.send({ type: "unwatch", watch: watch.name });
  watch.name = `w${(names += 1)}`;
  set(watch, WAITING);
  socket.send({ type: "watch", watch: watch.name, question: watch.question, case: byId("live-case").value.toWellFormed() });
}

/** Nothing that was decided before a break may stand beside what follows it. */
function restart() {
  scene += 1;
  sent.clear();
  setText(byId("live-status"), "");
  watches.forEach(announce);
  render();
}

function reopen() {
  for (const watch of watches) watch.name = null;
  restart();
}

function receive(decision) {
  const watch = [...watches].find(({ name }) => name === decision.watch);
  // A picture without a view may be from outside the body, so it is neither shown again nor kept.
  const frame = decision.view || decision.reasons.some((each) => ["stalled", "unclear_question", "unfamiliar_frame"].includes(each)) ? undefined : sent.get(decision.time);
  if (!watch || (decision.answer !== null && !frame)) return;
  if (watch.question !== decision.question) {
    watch.question = decision.question;
    remember();
  }
  set(watch, { watch, decision, frame });
  if (sent.has(decision.time)) strip.add(watch.shown);
  const isAnswer = decision.answer !== null;
  const left = Math.max(endOf(decision) - seconds(), isAnswer ? 0 : LEAST_ABSTENTION_SECONDS);
  const expire = () => set(watch, isAnswer ? { words: "The last answer is too old to show." } : WAITING);
  // These two hold until a frame comes, and so are not repeated.
  const isLasting = decision.reasons.some((each) => ["stalled", "unclear_question"].includes(each));
  if (!left) expire();
  else if (!isLasting) watch.expiry = setTimeout(() => (expire(), render()), 1000 * left);
  if (!decision.reasons.includes("gate_failed")) setText(byId("live-status"), "");
  render();
}

function fault(words, name) {
  const affected = [...watches].filter((watch) => !name || watch.name === name);
  for (const watch of affected) set(watch, { words, heading: "Error" });
  if (!affected.length && !name) setText(byId("live-status"), words);
  render();
}

async function sendFrame() {
  // A view that nobody sees must not go on sending a patient's video.
  if (!watches.size || obstacle() || byId("live-view").hidden) return socket.close();
  socket.open();
  if (!socket.isFree || video.seeking || video.readyState < video.HAVE_CURRENT_DATA) return;
  const [time, mine, aspect] = [seconds(), scene, video.videoWidth / video.videoHeight];
  const place = video.srcObject ? new Date().toLocaleTimeString() : `${video.currentTime.toFixed(1)} s of the video`;
  const blob = await snapshot(video, LONGEST_SIDE, 0.9);
  const image = await asDataUrl(blob);
  if (mine !== scene) return;
  sent.set(time, { blob, aspect, place });
  for (const earlier of sent.keys()) if (earlier < time - SENT_SECONDS) sent.delete(earlier);
  socket.send({ type: "frame", image, time });
}

async function keepSending() {
  const began = performance.now();
  await sendFrame().catch(() => fault("The video's picture cannot be read."));
  setTimeout(keepSending, Math.max(20, began + FRAME_MS - performance.now()));
}

/** For this tab alone, and until it is closed. */
function remember() {
  sessionStorage.setItem(STORED, JSON.stringify([...watches].map(({ typed, question }) => ({ typed, question }))));
}

function add({ typed, question = typed }) {
  const watch = { typed, question };
  const remove = () => {
    socket.send({ type: "unwatch", watch: watch.name });
    watches.delete(watch);
    watch.card.root.remove();
    remember();
    render();
  };
  watch.card = new Card(typed, { remove, choose: (suggestion) => (remove(), add({ typed: suggestion })) });
  watch.card.name(question);
  watches.add(watch);
  byId("watches").append(watch.card.root);
  announce(watch);
  remember();
  render();
  watch.card.root.scrollIntoView({ block: "nearest" });
}

function addTyped(event) {
  event.preventDefault();
  const typed = byId("watch-question").value.toWellFormed().trim();
  if (watches.size >= MAX_WATCHES) return setText(byId("live-status"), `Up to ${MAX_WATCHES} questions can stand. Remove one first.`);
  byId("watch-question").value = "";
  if (typed) add({ typed });
}

/** A recording waits while another view is shown. */
export function noteView() {
  const isShown = !byId("live-view").hidden;
  if (isShown && resumes) video.play().catch(() => {});
  resumes = !isShown && (resumes || (!video.paused && !video.srcObject));
  if (resumes) video.pause();
  if (isShown) render();
  else restart();
}

export function startLive() {
  watchSource(() => {
    if (video.hidden) strip.clear(); // the next source may be another patient's
    restart();
  });
  submitOnEnter(byId("watch-question"));
  byId("watch-form").addEventListener("submit", addTyped);
  offerQuestions(byId("watch-question"), byId("watch-offers"));
  JSON.parse(sessionStorage.getItem(STORED) ?? "[]").forEach(add);
  gate.addEventListener("change", render);
  setInterval(showCards, TICK_MS);
  byId("live-return").addEventListener("click", strip.leave);
  byId("live-case").addEventListener("change", restart);
  byId("key").addEventListener("change", () => socket.close());
  addEventListener("resize", render);
  keepSending();
}
