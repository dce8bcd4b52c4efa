/** A shorter wait gets a timer of its own. */
const SHARED_FROM_MS = 500;
const STEP_MS = 25;

const slots = new Map<number, Set<() => void>>();

/**
 * Every request sets deadlines that it nearly always cancels, and a timer costs Bun a fifth of a hit. So waits that end
 * in the same 25 ms share one.
 */
export function after(ms: number, action: () => void): () => void {
  if (ms < SHARED_FROM_MS) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  }
  const slot = Math.ceil((performance.now() + ms) / STEP_MS);
  const actions = slots.get(slot) ?? open(slot);
  // The same function may wait twice.
  const own = () => action();
  actions.add(own);
  return () => void actions.delete(own);
}

function open(slot: number): Set<() => void> {
  const actions = new Set<() => void>();
  slots.set(slot, actions);
  setTimeout(
    () => {
      slots.delete(slot);
      for (const action of actions) action();
    },
    slot * STEP_MS - performance.now(),
  );
  return actions;
}
