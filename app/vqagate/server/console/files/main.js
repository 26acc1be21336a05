import { call } from "./api.js";
import { startAsk } from "./ask.js";
import { byId, setText } from "./dom.js";
import { leaveLive, startLive } from "./live/live.js";
import { refreshReview, startReview } from "./review.js";

const READINESS_MS = 3000;

function showView() {
  const view = location.hash.match(/^#(live|review)/)?.[1] ?? "ask";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    link.ariaCurrent = name === view ? "page" : null;
    byId(`${name}-view`).hidden = name !== view;
  }
  if (view !== "live") leaveLive();
  if (view === "review") refreshReview();
}

async function showReadiness() {
  const words = await call("readyz").then(() => "Ready", (error) => `Not ready. ${error.message}`);
  setText(byId("service"), words);
  setTimeout(showReadiness, READINESS_MS);
}

startAsk();
startLive();
startReview();
addEventListener("hashchange", showView);
byId("key").addEventListener("change", showView);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("key").blur();
});
showView();
showReadiness();
