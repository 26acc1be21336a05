// Where live frames come from: a video file, a camera or a shared screen.
import { byId, showBlob } from "../dom.js";
import { UNPLAYABLE, onUnplayable } from "../video.js";

export const video = byId("live-video");
const REFUSALS = {
  NotAllowedError: "The browser did not allow it. Check this page's permissions.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera is in use by another program, or has failed.",
};
let changed = () => {};
let opening = 0;

export function stopSource(words = "Choose a video, a camera or a screen, and add a question.") {
  opening += 1;
  for (const track of video.srcObject?.getTracks() ?? []) track.stop();
  video.srcObject = null;
  showBlob(video, null);
  video.load();
  byId("live-hint").textContent = words;
  changed();
}

function play(hasControls) {
  Object.assign(video, { hidden: false, controls: hasControls });
  video.play().catch(() => {}); // a failure also arrives as an event
}

export function openFile(file) {
  if (!file) return;
  stopSource("");
  showBlob(video, file);
  play(true);
}

async function openDevice(request) {
  if (!navigator.mediaDevices) return stopSource("A browser gives its camera and screen only to an HTTPS address or to localhost.");
  stopSource("");
  const mine = opening;
  try {
    const stream = await request(navigator.mediaDevices);
    if (mine !== opening) return stream.getTracks().forEach((track) => track.stop());
    video.srcObject = stream;
    stream.getVideoTracks()[0].addEventListener("ended", () => stopSource("The camera or the shared screen has stopped."));
    play(false);
  } catch (error) {
    if (mine === opening) stopSource(REFUSALS[error.name] ?? `It could not be opened (${error.name}).`);
  }
}

async function openCamera(deviceId) {
  await openDevice((devices) => devices.getUserMedia({ video: { width: { ideal: 1280 }, ...(deviceId && { deviceId: { exact: deviceId } }) } }));
  const cameras = ((await navigator.mediaDevices?.enumerateDevices()) ?? []).filter(({ kind }) => kind === "videoinput");
  const inUse = video.srcObject?.getVideoTracks()[0].getSettings().deviceId;
  byId("live-cameras").replaceChildren(...cameras.map((each) => new Option(each.label, each.deviceId, false, each.deviceId === inUse)));
  byId("live-cameras").hidden = cameras.length < 2;
}

/** `onChange` is called whenever the picture stops continuing the one before. */
export function watchSource(onChange) {
  changed = onChange;
  byId("live-file").addEventListener("change", ({ target }) => {
    openFile(target.files[0]);
    target.value = "";
  });
  document.addEventListener("drop", (event) => byId("live-view").hidden || openFile(event.dataTransfer.files[0]));
  byId("live-camera").addEventListener("click", () => openCamera());
  byId("live-cameras").addEventListener("change", ({ target }) => openCamera(target.value));
  byId("live-screen").addEventListener("click", () => openDevice((devices) => devices.getDisplayMedia({ video: true })));
  byId("live-stop").addEventListener("click", () => stopSource());
  for (const name of ["seeking", "pause", "play"]) video.addEventListener(name, onChange);
  onUnplayable(video, () => stopSource(UNPLAYABLE));
}
