import { element } from "./dom.js";

const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|mpe?g|m2v|m2?ts|ts|ogv|wmv|asf|flv|mxf|dv|vob|3gp|h26[45]|hevc)$/i;
export const UNPLAYABLE = "This browser cannot play that video, or its file has changed. Choose it again, try MP4 (H.264) or WebM, or use vqagate watch.";

export const isVideo = (file) => file.type.startsWith("video/") || VIDEO_NAME.test(file.name);

export function onUnplayable(video, react) {
  video.addEventListener("error", react);
  // A browser that knows only the sound's codec plays that, and reports no error.
  video.addEventListener("loadedmetadata", () => video.src && !video.videoWidth && react());
}

/** As a data URL. A browser makes a blob only when it is idle, which on a busy tablet takes seconds. */
export function snapshot(video, longestSide, quality) {
  const scale = Math.min(1, longestSide / Math.max(video.videoWidth, video.videoHeight));
  const canvas = element("canvas", { width: Math.round(scale * video.videoWidth), height: Math.round(scale * video.videoHeight) });
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", quality);
}

export function asBlob(snapshot) {
  const letters = atob(snapshot.slice(snapshot.indexOf(",") + 1));
  return new Blob([new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at))], { type: "image/jpeg" });
}
