// The live view: frames go out, and each standing question shows its newest decision until that expires.
import { byId, setText, showBlob, submitOnEnter } from "../dom.js";
import { drawRegions } from "../regions.js";
import { snapshot } from "../video.js";
import { Card } from "./card.js";
import { LiveSocket } from "./socket.js";
import { stopSource, video, watchSource } from "./source.js";
import { Strip } from "./strip.js";

const FRAME_MS = 125;
const LONGEST_SIDE = 1280;
const MAX_WATCHES = 8;
const SENT_SECONDS = 30;
const WAITING = { words: "Waiting for the video." };

const watches = new Set(); // of { name, question, card, shown, expiry }
const sent = new Map(); // the frames that may still be decided on, by time
const strip = new Strip(render);
const socket = new LiveSocket({ open: reopen, decision: receive, fault });
const seconds = () => Math.round(performance.now()) / 1000;
let names = 0;
let scene = 0; // it counts the breaks in the picture
let onStage;

function render() {
  const isPast = strip.chosen !== null;
  const all = [...watches].map((watch) => {
    const shown = isPast ? (strip.at(watch, strip.chosen) ?? { words: "It was not decided on this frame." }) : watch.shown;
    watch.card.show(shown);
    return shown;
  });
  // Over the moving video a region would trail behind its instrument. So the stage shows a frame that every question has seen.
  const [oldest] = all.filter((each) => each.frame).sort((one, other) => one.decision.time - other.decision.time);
  const frame = oldest?.frame;
  const standing = all.filter((each) => each.decision?.answer != null);
  if (onStage !== frame) showBlob(byId("live-frame"), (onStage = frame)?.blob);
  drawRegions(byId("live-marks"), standing.flatMap(({ watch }) => strip.at(watch, oldest.decision.time)?.decision.regions ?? []), frame?.aspect);
  byId("live-view").classList.toggle("past", isPast);
  byId("live-banner").hidden = !isPast;
  setText(byId("live-banner").firstChild, `Not live. This was shown earlier${frame ? `, at ${frame.place}` : ""}.`);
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
  watch.question = decision.question;
  set(watch, { watch, decision, frame });
  if (sent.has(decision.time)) strip.add(watch.shown);
  if (decision.answer !== null) {
    // From this page's own clock, so that time lost on the network counts too.
    const left = 1000 * (decision.time - seconds()) + decision.age_ms + decision.expires_ms;
    const expire = () => set(watch, { words: "The last answer is too old to show." });
    if (left <= 0) expire();
    else watch.expiry = setTimeout(() => (expire(), render()), left);
  }
  if (!decision.reasons.includes("gate_failed")) setText(byId("live-status"), "");
  render();
}

function fault(words, name) {
  const affected = [...watches].filter((watch) => !name || watch.name === name);
  for (const watch of affected) set(watch, { words, isFault: true });
  if (!affected.length && !name) setText(byId("live-status"), words);
  render();
}

const asDataUrl = (blob) => new Promise((done) => {
  const reader = Object.assign(new FileReader(), { onload: () => done(reader.result) });
  reader.readAsDataURL(blob);
});

async function sendFrame() {
  if (!watches.size || video.hidden || video.paused) return socket.close();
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

function addWatch(event) {
  event.preventDefault();
  const question = byId("watch-question").value.toWellFormed().trim();
  if (watches.size >= MAX_WATCHES) return setText(byId("live-status"), `Up to ${MAX_WATCHES} questions can stand. Remove one first.`);
  if (!question) return;
  const watch = { question };
  watch.card = new Card(question, () => {
    socket.send({ type: "unwatch", watch: watch.name });
    watches.delete(watch);
    watch.card.root.remove();
    render();
  });
  watches.add(watch);
  byId("watches").append(watch.card.root);
  byId("watch-question").value = "";
  announce(watch);
  render();
}

/** A view that nobody sees must not go on sending a patient's video. */
export function leaveLive() {
  if (!video.hidden) stopSource();
}

export function startLive() {
  watchSource(() => {
    if (video.hidden) strip.clear(); // the next source may be another patient's
    restart();
  });
  submitOnEnter(byId("watch-question"));
  byId("watch-form").addEventListener("submit", addWatch);
  byId("live-return").addEventListener("click", strip.leave);
  byId("live-case").addEventListener("change", restart);
  byId("key").addEventListener("change", () => socket.close());
  addEventListener("resize", render);
  keepSending();
}
