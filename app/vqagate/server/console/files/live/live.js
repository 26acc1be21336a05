// The live view: frames go out, and each standing question shows its newest decision until that expires.
import { Card } from "../card.js";
import { byId, setText, showBlob, submitOnEnter } from "../dom.js";
import { SILENT, gate } from "../heartbeat.js";
import { offerQuestions } from "../questions.js";
import { drawRegions } from "../regions.js";
import { asBlob, snapshot } from "../video.js";
import { seconds } from "./clock.js";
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
const TOO_OLD = { words: "The last answer is too old to show." };

const watches = new Set(); // of { name, typed, question, card, shown, until, expiry }
const sent = new Map(); // the frames that may still be decided on, by time
const strip = new Strip(render);
// Connecting again would begin the erased case anew.
const erased = () => stopSource("The records of this session were erased, so it has ended.");
const socket = new LiveSocket({ open: reopen, decision: receive, erased, fault });
let names = 0;
let onStage;
let resumes = false; // the video, when this view is back

/** Why no question can have a decision now. */
function obstacle() {
  if (gate.silentSince !== null) return { heading: "Error", words: SILENT };
  if (video.hidden) return { heading: "No video", words: "Choose a video, a camera or a screen." };
  if (video.paused) return { heading: "No video", words: video.ended ? "The video has ended." : "The video is paused." };
}

function current({ shown, until }) {
  if (seconds() < until) return shown;
  return shown.decision.answer === null ? WAITING : TOO_OLD;
}

const shownBy = (watch) =>
  strip.chosen === null ? (obstacle() ?? current(watch)) : (strip.whenChosen(watch) ?? { words: "No decision stood at that moment." });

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

function set(watch, shown, until = Infinity) {
  clearTimeout(watch.expiry);
  Object.assign(watch, { shown, until });
  if (until < Infinity) watch.expiry = setTimeout(render, 1000 * (until - seconds()) + 2);
}

function shownUntil(decision) {
  if (decision.answer !== null) return endOf(decision);
  // These two hold until a frame comes, and so are not repeated.
  const isLasting = decision.reasons.some((each) => ["stalled", "unclear_question"].includes(each));
  return isLasting ? Infinity : Math.max(endOf(decision), seconds() + LEAST_ABSTENTION_SECONDS);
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
  set(watch, { watch, decision, frame }, shownUntil(decision));
  if (sent.has(decision.time)) strip.add(watch.shown);
  if (!decision.reasons.includes("gate_failed")) setText(byId("live-status"), "");
  render();
}

function fault(words, name) {
  const affected = [...watches].filter((watch) => !name || watch.name === name);
  for (const watch of affected) set(watch, { words, heading: "Error" });
  if (!affected.length && !name) setText(byId("live-status"), words);
  render();
}

function sendFrame() {
  // A view that nobody sees must not go on sending a patient's video.
  if (!watches.size || obstacle() || byId("live-view").hidden) return socket.close();
  socket.open();
  if (!socket.isFree || video.seeking || video.readyState < video.HAVE_CURRENT_DATA) return;
  const [time, aspect] = [seconds(), video.videoWidth / video.videoHeight];
  const place = video.srcObject ? new Date().toLocaleTimeString() : `${video.currentTime.toFixed(1)} s of the video`;
  const image = snapshot(video, LONGEST_SIDE, 0.9);
  sent.set(time, { blob: asBlob(image), aspect, place });
  for (const earlier of sent.keys()) if (earlier < time - SENT_SECONDS) sent.delete(earlier);
  socket.send({ type: "frame", image, time });
}

function keepSending() {
  const began = performance.now();
  try {
    sendFrame();
  } catch {
    fault("The video's picture cannot be read.");
  }
  // A slow tablet keeps half of its time for the screen.
  const spent = performance.now() - began;
  setTimeout(keepSending, Math.max(spent, FRAME_MS - spent));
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
