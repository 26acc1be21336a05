// The frame in question: dropped, pasted, chosen, or taken from a video.
import { call } from "./api.js";
import { byId, showBlob } from "./dom.js";
import { drawRegions } from "./regions.js";
import { UNPLAYABLE, asBlob, isVideo, onUnplayable, snapshot } from "./video.js";

const [video, preview, hint] = ["video", "preview", "stage-hint"].map(byId);
const MAX_IMAGE_BYTES = 32 * 1024 * 1024;
// A promise, made at the moment of choosing. Whatever ends later than its successor's making is dropped.
let chosen = Promise.resolve(null);
let changed = () => {};
let takenAt = null; // the video's time, while the frame is the one that it shows

function setFrame(coming, words = "") {
  const mine = (chosen = Promise.resolve(coming).catch(() => {
    if (chosen === mine) hint.textContent = "The file cannot be read. It may have been moved or changed: choose it again.";
    return null;
  }));
  takenAt = null;
  showBlob(preview, null);
  hint.textContent = words;
  changed();
  mine.then((blob) => chosen === mine && showBlob(preview, blob));
}

export function frameForm(frame, question) {
  const body = new FormData();
  body.append("image", frame, "frame"); // a file's own name may be the patient's
  body.append("question", question);
  body.append("frame_index", byId("index").value);
  return body;
}

/** A browser shows neither DICOM nor TIFF, so the gate draws what it reads. */
async function showAsTheGateReads() {
  const [mine, index] = [chosen, byId("index").value];
  const frame = await mine;
  if (!frame) return;
  showBlob(preview, null);
  const picture = await call("v1/preview", { method: "POST", body: frameForm(frame, "") }).then((reply) => reply.blob(), (error) => error);
  if (chosen !== mine || index !== byId("index").value) return;
  hint.textContent = picture instanceof Error ? picture.message : "";
  if (picture instanceof Blob) showBlob(preview, picture);
}

async function open(file) {
  if (!file) return;
  video.pause();
  showBlob(video, isVideo(file) ? file : null);
  byId("take").hidden = !isVideo(file);
  byId("index").value = "";
  byId("index-label").hidden = true;
  byId("question").focus();
  if (isVideo(file)) return setFrame(null);
  if (file.size > MAX_IMAGE_BYTES) return setFrame(null, "The image is larger than 32 MB.");
  // A copy, so that what is sent is what is shown, whatever happens to the file.
  setFrame(file.arrayBuffer().then((bytes) => new Blob([bytes], { type: file.type })));
  const mine = chosen;
  const mark = await (await mine)?.slice(128, 132).text();
  if (chosen === mine) byId("index-label").hidden = mark !== "DICM";
}

function takeFromVideo() {
  if (video.hidden || !video.videoWidth || (video.paused && takenAt === video.currentTime)) return;
  video.pause();
  setFrame(asBlob(snapshot(video, Infinity, 0.95)));
  takenAt = video.currentTime;
}

/** From a video, it is always the picture on the screen. A file may still be `coming`. */
export async function currentFrame() {
  if (video.seeking) await new Promise((done) => video.addEventListener("seeked", done, { once: true }));
  if (!video.hidden) takeFromVideo();
  return { coming: chosen };
}

export const sourceState = () => (video.hidden ? chosen : `${video.src} ${video.currentTime}`);

export async function showRegions(regions) {
  const mine = chosen;
  if (regions) await preview.decode().catch(() => {});
  if (!regions || mine === chosen) drawRegions(byId("marks"), preview.hidden ? [] : regions, preview.naturalWidth / preview.naturalHeight);
}

export function watchFrame(onChange) {
  changed = onChange;
  const asking = () => !byId("ask-view").hidden;
  byId("file").addEventListener("change", ({ target }) => {
    open(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    if (asking()) open(event.dataTransfer.files[0]);
  });
  document.addEventListener("paste", (event) => {
    if (!asking() || !event.clipboardData.files.length) return;
    event.preventDefault();
    open(event.clipboardData.files[0]);
  });
  byId("take").addEventListener("click", currentFrame);
  byId("index").addEventListener("input", showAsTheGateReads);
  byId("key").addEventListener("change", () => preview.hidden && showAsTheGateReads());
  // An event comes a moment after its cause, by when a question may have paused the video again.
  video.addEventListener("play", () => video.paused || setFrame(null));
  video.addEventListener("seeking", () => setFrame(null));
  onUnplayable(video, () => {
    showBlob(video, null);
    byId("take").hidden = true;
    setFrame(null, UNPLAYABLE);
  });
  preview.addEventListener("error", showAsTheGateReads);
}
