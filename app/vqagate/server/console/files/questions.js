// What may be asked: offered under a field as one types, and as a whole list.
import { callJson } from "./api.js";
import { byId, element } from "./dom.js";
import { gate } from "./heartbeat.js";

const MOST_OFFERS = 12;
const fields = [];
let askable = []; // of { question, subject }

const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

export const offer = (question, choose) => element("button.offer", { type: "button", dir: "auto", onclick: () => choose(question) }, question);

/** By the typed words that each begins, of which the rarer count more. With none typed, one of each form. */
function completions(typed) {
  const words = wordsOf(typed);
  if (!words.length) {
    const forms = askable.map(({ question, subject }) => question.replace(subject, "").replace(/\bthe |\W/g, ""));
    return askable.filter((_, at) => forms.indexOf(forms[at]) === at);
  }
  const found = words.map((word) => askable.filter(({ question }) => wordsOf(question).some((own) => own.startsWith(word))));
  const score = (each) => found.reduce((sum, those) => sum + (those.includes(each) ? Math.log(1 + askable.length / those.length) : 0), 0);
  return askable.filter(score).sort((one, other) => score(other) - score(one));
}

function showAll(choose) {
  const dialog = byId("askable");
  const subjects = Map.groupBy(askable, (each) => each.subject);
  const isNamed = ({ subject }) => subjects.get(subject).length > 1;
  const groups = [...Map.groupBy(askable, (each) => (isNamed(each) ? each.subject : ""))].sort(([one], [other]) => one.localeCompare(other));
  const pick = (question) => (dialog.close(), choose(question));
  byId("askable-list").replaceChildren(...groups.flatMap(([subject, own]) =>
    [element("h3", {}, subject || "the scene"), element("p.suggestions", {}, own.map(({ question }) => offer(question, pick)))]));
  dialog.showModal();
}

/** Puts the question into the field, and sends it. */
export function askInField(field, question) {
  field.value = question;
  field.form.requestSubmit();
}

export function offerQuestions(field, holder) {
  const choose = (question) => askInField(field, question);
  const list = element("p");
  holder.append(element("button", { type: "button", onclick: () => showAll(choose) }, "All questions"), list);
  const show = (typed = "") => {
    holder.hidden = !askable.length;
    list.replaceChildren(...completions(typed).slice(0, MOST_OFFERS).map(({ question }) => offer(question, choose)));
    list.scrollLeft = 0;
  };
  field.addEventListener("input", () => show(field.value));
  field.form.addEventListener("submit", () => show());
  field.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" || field.selectionStart < field.value.length || !list.firstChild) return;
    event.preventDefault();
    list.firstChild.focus();
  });
  fields.push(() => show(field.value));
}

export function startQuestions() {
  const load = async () => {
    askable = await callJson("v1/questions").catch(() => askable);
    gate.hasSpecialist = await callJson("v1/info").then((info) => Boolean(info.specialist), () => gate.hasSpecialist);
    for (const refresh of fields) refresh();
  };
  gate.addEventListener("ready", load);
  byId("key").addEventListener("change", load);
  byId("askable-close").addEventListener("click", () => byId("askable").close());
}
