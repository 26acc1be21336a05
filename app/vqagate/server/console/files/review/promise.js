// Whether the gate is keeping its promise, and what the reviewers have left to do.
import { callJson } from "../api.js";
import { byId, element } from "../dom.js";
import { queryOf } from "./filters.js";

const SCOPES = { "new-cases": "on new cases like these", "these-cases": "on the cases in the sample" };
const FINDINGS = {
  right: "marked right", wrong: "marked wrong", unsure: "marked “cannot tell”", disputed: "disputed", skipped: "skipped", waiting: "waiting for a mark",
};
const percent = (share) => `${Number((100 * share).toFixed(2))}%`;
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function fetchPromise(configuration) {
  const given = queryOf(byId("bound"));
  if (configuration) given.set("configuration", configuration);
  for (const name of ["max_risk", "confidence"]) if (given.has(name)) given.set(name, Number((given.get(name) / 100).toFixed(6)));
  return callJson(`v1/audit/promise?${given}`);
}

export function stillNeeded({ state, needed, bound }) {
  const goal = `a bound of ${percent(bound.max_risk)}`;
  if (state !== "open") return `The sample ${state === "kept" ? "shows" : "refutes"} ${goal}.`;
  if (needed.reviews === null) return `More reviews like those so far would not show ${goal}.`;
  const toCome = needed.cases ? counted(needed.cases, "case") : needed.decisions && counted(needed.decisions, "decision");
  return `To show ${goal}, it takes about ${counted(needed.reviews, "more review")}${toCome ? `, which needs ${toCome} more than are on record` : ""}.`;
}

function range({ lower, upper }, limit) {
  const bar = element("div.bar.range", { ariaHidden: "true" }, element("span.fill"), element("span.limit"));
  for (const [name, share] of Object.entries({ lower, upper, limit })) bar.style.setProperty(`--${name}`, percent(share));
  return [bar, element("p.facts", {}, `The bar runs from 0 to 100% wrong. The white line is the bound of ${percent(limit)}.`)];
}

function standing(promise) {
  const { state, bound, certificate, served_error: error } = promise;
  const isCertified = certificate && ["max_risk", "confidence", "scope"].every((name) => certificate[name] === bound[name]);
  const subject = isCertified ? "The promise" : "This bound";
  const title = { kept: `✓ ${subject} is kept`, broken: `✗ ${subject} is broken`, open: "? Too early to tell" }[state];
  const found = error
    ? `About ${percent(Math.round(1000 * error.estimate) / 1000)} of served answers are wrong, going by the ${error.reviewed} in the sample. ` +
      `The true share is at least ${percent(error.lower)} and at most ${percent(error.upper)}, each with ${percent(bound.confidence)} confidence.`
    : "No served answer has been reviewed in the queue yet.";
  return element(`section.standing.${state}`, {}, element("h2", {}, title),
    element("p", {}, isCertified ? `The promise: ${certificate.statement}` : `The bound: at most ${percent(bound.max_risk)} of served answers are wrong, ${SCOPES[bound.scope]}.`),
    !isCertified && element("p.facts", {}, certificate ? `The certificate states another. ${certificate.statement}` : "No certificate is in use for this configuration, so the gate promises nothing."),
    promise.has_stricter_bounds && element("p.facts", {}, "This page checks only the loosest of those bounds, over all answers."),
    element("p", {}, element("b", {}, found)), error && range(error, bound.max_risk),
    promise.certificate_broken && element("p.alarm", {}, `The alarm is on, and decisions no longer state the certificate.${error ? "" : " It rests on marks made outside the queue."}`));
}

function progress(promise) {
  const { decisions, cases, cases_in_sample, findings } = promise.progress;
  const drawn = Object.values(findings).reduce((sum, count) => sum + count, 0);
  const lines = Object.entries(FINDINGS).map(([name, words]) => element("tr", {}, element("td", {}, findings[name]), element("td", {}, words)));
  return element("section", {}, element("h3", {}, "The sample"),
    element("p", {}, `It holds ${drawn} of ${counted(decisions, "decision")}, from ${cases_in_sample} of ${counted(cases, "case")}. `,
      element("b", {}, stillNeeded(promise)), " ", element("a", { href: "#review/queue" }, "Go to the queue")),
    element("table", {}, lines),
    element("p.facts", {}, "Whatever is not marked right counts against the gate. A decision that is waiting raises no alarm. Marks outside the sample are not counted."));
}

function reviewers({ agreements, disputes, reviewer, names, configuration }) {
  const name = (each) => (each === reviewer ? "you" : names[each] ?? (each ? `reviewer ${each}` : "a reviewer without a key"));
  const lines = agreements.map(({ reviewers: pair, both_marked, agreed, kappa }) =>
    element("p", {}, element("b", {}, `${percent(Math.round((100 * agreed) / both_marked) / 100)} agreement`),
      ` between ${pair.map(name).join(" and ")}: ${agreed} of the ${both_marked} that both marked.${kappa === null ? "" : ` Cohen's κ is ${kappa.toFixed(2)}.`}`));
  const link = element("a", { href: `#review?${new URLSearchParams({ verdict: "disputed", ...(byId("configuration").value && { configuration }) })}` }, `Settle ${counted(disputes, "disagreement")}`);
  return element("section", {}, element("h3", {}, "The reviewers"),
    lines.length ? lines : element("p", {}, "No decision has two marks yet. Each reviewer needs a key of their own."),
    element("p", {}, disputes ? link : "There is no disagreement to settle."));
}

export function showPromise(promise) {
  byId("promise").replaceChildren(...(promise ? [standing(promise), progress(promise), reviewers(promise)] : []));
  const { max_risk, confidence } = byId("bound").elements;
  if (promise) [max_risk.placeholder, confidence.placeholder] = [promise.bound.max_risk, promise.bound.confidence].map((each) => percent(each).slice(0, -1));
}
