// The page's seconds. performance.now() stands still while a tablet sleeps, and Date.now() may be set back.
let slept = 0;

export function seconds() {
  const awake = performance.now();
  slept = Math.max(slept, Date.now() - performance.timeOrigin - awake);
  return Math.round(awake + slept) / 1000;
}
