import { startAsk } from "./ask.js";
import { byId } from "./dom.js";
import { startHeartbeat } from "./heartbeat.js";
import { noteView, startLive } from "./live/live.js";
import { startQuestions } from "./questions.js";
import { refreshReview, startReview } from "./review.js";

function showView() {
  const view = location.hash.match(/^#(live|review)/)?.[1] ?? "ask";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    link.ariaCurrent = name === view ? "page" : null;
    byId(`${name}-view`).hidden = name !== view;
  }
  noteView();
  if (view === "review") refreshReview();
}

startAsk();
startLive();
startReview();
startQuestions();
addEventListener("hashchange", showView);
byId("key").addEventListener("change", showView);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("key").blur();
});
showView();
startHeartbeat();
