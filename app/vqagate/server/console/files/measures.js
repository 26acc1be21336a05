import { element } from "./dom.js";

function gauge(title, { score, threshold, min = 0, max = 1 }) {
  const place = (value) => `${(100 * (value - min)) / (max - min || 1)}%`;
  const bar = element("div.bar", { ariaHidden: "true" }, element("span.fill"), element("span.limit"));
  bar.style.setProperty("--score", place(score));
  bar.style.setProperty("--limit", place(threshold));
  const context = element("small", {}, `abstains from ${threshold.toFixed(2)}`);
  return element("div.gauge", {}, element("p", {}, element("span", {}, title), element("b", {}, score.toFixed(2)), context), bar);
}

/** It gets no bar: it counts other wordings as doubt, so it can be high beside a sound answer. */
function aside(title, { score, min, max }) {
  const range = `on a scale from ${min.toFixed(2)} (sure) to ${max.toFixed(2)}`;
  const words = ` ${range}. It is shown for comparison: the risk above decided, which also reads what the answers mean.`;
  return element("p.facts", {}, element("span", {}, title), element("b.score", {}, score.toFixed(2)), words);
}

export const percent = (share) => (share > 0.995 ? "over 99%" : `${Math.round(100 * share)}%`);

/** A decision's reasons and scores. Only the score that decides is drawn against a threshold. */
export function measures({ answer, reasons, risk, uncertainty, certificate, probability_correct }) {
  const method = uncertainty?.method.replace("qa-snne-", "QA-SNNE ");
  return [
    answer !== null && probability_correct != null && element("p.chance", {}, "Probability that it is right: ", element("b", {}, percent(probability_correct))),
    reasons.length > 0 && element("ul.reasons", { ariaLabel: "Reasons" }, reasons.map((each) => element("li", {}, each))),
    risk && gauge("Risk", risk),
    uncertainty && (risk ? aside : gauge)(method, uncertainty),
    certificate && element("p.certificate", {}, certificate.statement),
  ];
}
