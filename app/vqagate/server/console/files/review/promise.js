// Whether the gate is keeping its promise, the marks behind that, and what the reviewers have left to do.
import { callJson } from "../api.js";
import { byId, element } from "../dom.js";
import { queryOf } from "./filters.js";

const STATES = { kept: "kept", broken: "broken", open: "too early to tell" };
const TITLES = { kept: "✓ The promise is kept", broken: "✗ The promise is broken", open: "? Too early to tell" };
const FINDINGS = { right: "Right", wrong: "Wrong", unsure: "Cannot tell", disputed: "Disputed", unreviewed: "No mark" };
const ANSWERS = { sample: "Served, in the sample", served: "All served", withheld: "Withheld" };
const percent = (share) => `${Number((100 * share).toFixed(2))}%`;
const rounded = (share) => percent(Math.round(1000 * share) / 1000);
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
const nameOf = (bound) => (bound === "all" ? "other questions" : bound.replace(/(:yes)?$/, (yes) => (yes ? " questions (not a plain no)" : " questions")));
const listOf = (filter, words) => element("a", { href: `#review?${new URLSearchParams(filter)}` }, words);

export function fetchPromise(configuration, purpose) {
  const given = queryOf(byId("bound"));
  if (configuration) given.set("configuration", configuration);
  if (purpose) given.set("purpose", purpose);
  for (const name of ["max_risk", "confidence"]) if (given.has(name)) given.set(name, Number((given.get(name) / 100).toFixed(6)));
  return callJson(`v1/audit/promise?${given}`);
}

export function stillNeeded({ state, needed: { purpose, reviews, cases } }) {
  const left = reviews ? `${counted(reviews, "more review")} of the operations on record` : "";
  const wanted = [left, cases && `${purpose === "check" ? "about" : "at least"} ${counted(cases, "more operation")}`].filter(Boolean).join(", and ");
  if (purpose === "calibrate") return wanted ? `A calibration needs ${wanted}.` : "The sample is complete enough to export and calibrate.";
  if (state === "kept") return wanted ? `To go on watching, it takes ${wanted}.` : "Every operation on record has its sample. Review new ones as they come.";
  if (state === "broken") return wanted ? `The sample still needs ${wanted}.` : "The sample is complete for the operations that were begun.";
  if (cases === null) return `At the error so far, no number of operations would show the bound kept.${left && ` ${left} may show it broken.`}`;
  return wanted ? `To show the bound kept, it takes ${wanted}.` : "To tell, it takes further operations, or the marks that the queue goes on to draw.";
}

function found({ estimate, is_exact: isExact, reviewed }, { findings }) {
  if (estimate === null) return reviewed ? "The queue's sample has no mark yet, and marks picked by hand give no estimate." : "No served answer has been reviewed yet.";
  if (!isExact) return `In a typical operation, about ${rounded(estimate)} of served answers are wrong, going by the sample.`;
  const wrong = findings.wrong + findings.unsure + findings.disputed;
  const pooled = `${wrong} of ${reviewed} ${wrong === 1 ? "is" : "are"} wrong${wrong > findings.wrong ? " or in doubt" : ""} (${rounded(wrong / reviewed)})`;
  const typical = rounded(estimate) === rounded(wrong / reviewed) ? "" : `, and ${rounded(estimate)} in a typical operation`;
  return `Every served answer has a mark: ${pooled}${typical}.`;
}

function limits({ lower, upper, detectable, state, max_risk: bound }) {
  const range = `Such operations' true rate very likely lies between ${percent(lower)} and ${percent(upper)}. The white line is the bound of ${percent(bound)}.`;
  if (state === "broken") return range;
  return `${range} ${detectable === null ? "These reviews are too few to expose any excess." : `Four times in five, these reviews would have exposed a rate of ${percent(detectable)}.`}`;
}

function oneBound(each, { bounds, tallies, is_promised: isPromised }) {
  const bar = element("div.bar.range", { ariaHidden: "true" }, element("span.fill"), element("span.limit"));
  for (const [name, share] of Object.entries({ lower: each.lower, upper: each.upper, limit: each.max_risk })) bar.style.setProperty(`--${name}`, percent(share));
  const served = tallies.find(({ answers, filter }) => answers === "served" && (filter.bound ?? null) === each.bound);
  const which = bounds.length > 1 ? `For ${nameOf(each.bound)}` : !isPromised && `A bound of ${percent(each.max_risk)}`;
  const since = each.broken_at && new Date(each.broken_at).toLocaleString();
  return element(`div.bound.${each.state}`, {},
    element("p", {}, element("b", {}, which && element("bdi", {}, `${which}: ${STATES[each.state]}. `), found(each, served))),
    since && element("p.alarm", {}, `Since ${since}, the gate withholds the answers under this bound. Calibrate again, or remove the calibration.`),
    bar, element("p.facts", {}, limits(each)));
}

function standing(promise) {
  const { state, certificate, certificate_broken: isBroken, is_promised: isPromised, note } = promise;
  const title = isPromised ? TITLES[state] : certificate ? "A bound that was not promised" : "Nothing is promised";
  const sentence = certificate?.statement ?? note ?? "The gate has no calibration. Review a sample, export it and calibrate to earn a promise.";
  const lead = certificate && !isPromised && `The promise in use${isBroken ? ", which is broken," : ""} reads: `;
  return element(`section.standing.${isPromised ? state : "none"}`, {},
    element("div.row", {}, element("h2", {}, title), element("button.end", { type: "button", onclick: () => byId("bound").requestSubmit() }, "Refresh")),
    element("p", {}, lead, sentence), promise.bounds.map((each) => oneBound(each, promise)));
}

function marks({ tallies, bounds, waiting_for_you: waiting }) {
  const lines = tallies.map(({ answers, filter, findings }) =>
    element(`tr.${answers}`, {}, element("th", { scope: "row" }, ANSWERS[answers], bounds.length > 1 && filter.bound ? element("bdi", {}, `: ${nameOf(filter.bound)}`) : null),
      Object.keys(FINDINGS).map((verdict) => element("td", {}, findings[verdict] ? listOf({ ...filter, verdict }, findings[verdict].toLocaleString()) : "0"))));
  const head = element("tr", {}, element("th", {}, element("h3", {}, "The marks")), Object.values(FINDINGS).map((words) => element("th", { scope: "col" }, words)));
  return element("section", {}, element("table", {}, head, lines),
    element("p.facts", {}, "Only a mark of wrong can break the promise, and only a mark of right helps to keep it. Withheld answers do neither.",
      waiting ? ` ${waiting} that the queue has handed you ${waiting > 1 ? "are" : "is"} left out.` : ""));
}

function progress(promise) {
  const { cases, cases_in_sample: begun, without_case: unnamed } = promise.progress;
  const { purpose, fewest_cases: fewest } = promise.needed;
  const strictest = Math.min(...promise.bounds.map((each) => each.max_risk));
  return [
    element("p", {}, element("b", {}, stillNeeded(promise)), " ", element("a", { href: "#review/queue" }, "Go to the queue")),
    element("p.facts", {}, `The queue has begun ${begun} of ${counted(cases, "operation")}.`,
      purpose === "calibrate" && ` At ${percent(strictest)}, a calibration takes ${fewest.confident} or more, or ${fewest.average} with --promise average.`,
      unnamed ? ` Name each case: for ${counted(unnamed, "decision")} without one, a day counts as one operation, but the alarm takes each answer for one and may come too soon.` : ""),
  ];
}

function reviewers({ agreements, disputes, reviewer, names, tallies }) {
  const name = (each) => (each === reviewer ? "you" : names[each] ?? (each ? `reviewer ${each}` : "a reviewer without a key"));
  const { decision, ...scope } = tallies.at(-1).filter;
  return [
    ...agreements.map(({ reviewers: pair, both_marked, agreed, kappa }) =>
      element("p.facts", {}, element("b", {}, `${percent(Math.round((100 * agreed) / both_marked) / 100)} agreement`),
        ` between ${pair.map(name).join(" and ")}: ${agreed} of the ${both_marked} that both marked.${kappa === null ? "" : ` Cohen's κ is ${kappa.toFixed(2)}.`}`)),
    disputes > 0 && element("p", {}, listOf({ ...scope, verdict: "disputed" }, `Settle ${counted(disputes, "disagreement")}`)),
  ];
}

export function showPromise(promise) {
  byId("promise").replaceChildren(...(promise ? [standing(promise), marks(promise), element("section", {}, progress(promise), reviewers(promise))] : []));
  if (!promise) return;
  // A promise has its own bound. The form is for trying one where there is none.
  byId("bound").hidden = promise.is_promised;
  const { max_risk, confidence } = byId("bound").elements;
  [max_risk.placeholder, confidence.placeholder] = [promise.bound.max_risk, promise.bound.confidence].map((each) => percent(each).slice(0, -1));
}
