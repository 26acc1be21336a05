// Keys may come faster than replies, so each step waits its turn. A save is never given up for a later step.
import { byId } from "../dom.js";

let [turn, waiting, saves, era] = [Promise.resolve(), 0, 0, 0];

export function say(words, hasFailed = false) {
  byId("review-status").textContent = words;
  byId("review-status").classList.toggle("failed", hasFailed);
}

export const isSaving = () => saves > 0;

/** Steps that are waiting were meant for what was on the screen until now. */
export const dropSteps = () => ++era;

function enqueue(step, isSave) {
  byId("review-view").ariaBusy = String(++waiting > 0);
  saves += isSave;
  turn = turn.then(step).catch((error) => {
    say(isSave ? `Not saved. ${error.message}` : error.message, true);
    if (isSave) dropSteps();
  }).finally(() => {
    saves -= isSave;
    byId("review-view").ariaBusy = String(--waiting > 0);
  });
}

/** The step is handed a function that says whether it is still wanted. */
export function inTurn(step) {
  const began = era;
  enqueue(() => began === era && step(() => began === era), false);
}

/** For loading what the filters ask for, which a failed save must not keep from the screen. */
export const afterSaves = (step) => enqueue(step, false);

export const saveInTurn = (step) => enqueue(step, true);
