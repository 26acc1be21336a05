import { element } from "./dom.js";

function gauge(title, { score, threshold, min = 0, max = 1 }, decides) {
  const place = (value) => `${(100 * (value - min)) / (max - min || 1)}%`;
  const bar = element("div.bar", { ariaHidden: "true" }, element("span.fill"), decides && element("span.limit"));
  bar.style.setProperty("--score", place(score));
  bar.style.setProperty("--limit", place(threshold));
  const context = decides ? `abstains from ${threshold.toFixed(2)}` : `from ${min.toFixed(2)} (sure) to ${max.toFixed(2)}`;
  const figures = element("p", {}, element("span", {}, title), element("b", {}, score.toFixed(2)), element("small", {}, context));
  return element(decides ? "div.gauge.decides" : "div.gauge", {}, figures, bar);
}

/** A decision's reasons and scores. Only the score that decides is drawn against a threshold. */
export function measures({ reasons, risk, uncertainty, certificate }) {
  return [
    reasons.length > 0 && element("ul.reasons", { ariaLabel: "Reasons" }, reasons.map((each) => element("li", {}, each))),
    risk && gauge("Risk", risk, true),
    uncertainty && gauge(uncertainty.method.replace("qa-snne-", "QA-SNNE "), uncertainty, !risk),
    certificate && element("p.certificate", {}, certificate.statement),
  ];
}
