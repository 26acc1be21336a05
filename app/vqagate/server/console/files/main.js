import { call } from "./api.js";
import { startAsk } from "./ask.js";
import { byId } from "./dom.js";
import { refreshReview, startReview } from "./review.js";

const READINESS_MS = 3000;

function showView() {
  const view = location.hash === "#review" ? "review" : "ask";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    link.ariaCurrent = name === view ? "page" : null;
    byId(`${name}-view`).hidden = name !== view;
  }
  if (view === "review") refreshReview();
}

async function showReadiness() {
  const words = await call("readyz").then(() => "Ready", (error) => `Not ready. ${error.message}`);
  if (byId("service").textContent !== words) byId("service").textContent = words;
  setTimeout(showReadiness, READINESS_MS);
}

startAsk();
startReview();
addEventListener("hashchange", showView);
byId("key").addEventListener("change", showView);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("key").blur();
});
showView();
showReadiness();
