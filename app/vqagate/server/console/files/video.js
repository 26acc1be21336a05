const VIDEO_NAME = /\.(mp4|m4v|mov|webm|mkv|avi|mpe?g|m2v|m2?ts|ts|ogv|wmv|asf|flv|mxf|dv|vob|3gp|h26[45]|hevc)$/i;
export const UNPLAYABLE = "This browser cannot play that video, or its file has changed. Choose it again, try MP4 (H.264) or WebM, or use vqagate watch.";

export const isVideo = (file) => file.type.startsWith("video/") || VIDEO_NAME.test(file.name);

export function onUnplayable(video, react) {
  video.addEventListener("error", react);
  // A browser that knows only the sound's codec plays that, and reports no error.
  video.addEventListener("loadedmetadata", () => video.src && !video.videoWidth && react());
}

/** The picture is copied before this returns, and only its encoding is awaited. */
export function snapshot(video, longestSide, quality) {
  const scale = Math.min(1, longestSide / Math.max(video.videoWidth, video.videoHeight));
  const canvas = new OffscreenCanvas(Math.round(scale * video.videoWidth), Math.round(scale * video.videoHeight));
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality });
}
