// The frame in question: dropped, pasted, chosen, or taken from a video.
import { byId, showBlob } from "./dom.js";

const [video, preview, hint] = ["video", "preview", "stage-hint"].map(byId);
const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|mpe?g|ogv)$/i;
let frame = null;
let changed = () => {};

function setFrame(blob, words = "") {
  frame = blob;
  showBlob(preview, blob);
  hint.textContent = words;
  changed();
}

async function open(file) {
  if (!file) return;
  const isVideo = file.type.startsWith("video/") || VIDEO_NAME.test(file.name);
  video.pause();
  showBlob(video, isVideo ? file : null);
  byId("take").hidden = !isVideo;
  byId("index").value = "";
  setFrame(isVideo ? null : file);
  byId("index-label").hidden = (await file.slice(128, 132).text()) !== "DICM";
  byId("question").focus();
}

async function takeFromVideo() {
  if (video.seeking) await new Promise((done) => video.addEventListener("seeked", done, { once: true }));
  if (video.hidden || !video.videoWidth) return;
  video.pause();
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  setFrame(await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 }));
}

export async function currentFrame() {
  if (!frame) await takeFromVideo();
  return frame;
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
  byId("take").addEventListener("click", takeFromVideo);
  for (const moved of ["play", "seeking"]) video.addEventListener(moved, () => setFrame(null));
  video.addEventListener("error", () => {
    showBlob(video, null);
    byId("take").hidden = true;
    setFrame(null, "This browser cannot play that video. Try MP4 (H.264) or WebM.");
  });
  preview.addEventListener("error", () => {
    preview.hidden = true;
    hint.textContent = "The browser cannot show this file. The gate reads it if it is a TIFF or DICOM image.";
  });
}
