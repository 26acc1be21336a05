// Tells a mark that was meant from a key or a click that went astray.
import { byId } from "../dom.js";

const LOOK_MS = 350; // nobody reads a question and judges a frame in less
const TYPING_MS = 1000;
const CONFIRM_MS = 4000;
let [looking, typedAt, asked] = [0, -Infinity, null];

export const isSeen = () => "seen" in byId("marking").dataset;

export function forgetSeen() {
  clearTimeout(looking);
  delete byId("marking").dataset.seen;
  asked = null;
}

/** To be called once the decision and its frame are on the screen. */
export function startLooking() {
  forgetSeen();
  looking = setTimeout(() => (byId("marking").dataset.seen = ""), LOOK_MS);
}

/** Letters among other letters are words that were meant for a field. */
export function isTyping({ key }, isCommand) {
  const goesOn = performance.now() - typedAt < TYPING_MS;
  if (key.length !== 1 || !(goesOn || (!isCommand && key !== " "))) return false;
  typedAt = performance.now();
  asked = null;
  return true;
}

/** True at the second press of a key in a row. */
export function isConfirmed(key) {
  const isSecond = asked?.key === key && performance.now() - asked.at < CONFIRM_MS;
  asked = isSecond ? null : { key, at: performance.now() };
  return isSecond;
}
