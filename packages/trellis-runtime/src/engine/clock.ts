import { setTimeout as delay } from "node:timers/promises";

/** The time that timeouts, backoff and time budgets go by. */
export interface Clock {
  /** In milliseconds since 1970. */
  now(): number;
  /** Rejects when the signal fires. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

/** Resolves when the promise has settled, or after `ms` of real time. */
export function settledWithin(promise: Promise<unknown>, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => resolve(clearTimeout(timer));
    const timer = setTimeout(end, ms);
    promise.then(end, end);
  });
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }),
};

/** Calls `ring` after `ms`, unless the function that it returns is called first. */
export function setAlarm(clock: Clock, ms: number, ring: () => void): () => void {
  // Aborting a sleep builds two errors with their stacks, which costs more than the rest of a short task.
  if (clock === systemClock) {
    const timer = setTimeout(ring, ms);
    return () => clearTimeout(timer);
  }
  const controller = new AbortController();
  clock.sleep(ms, controller.signal).then(
    () => controller.signal.aborted || ring(),
    () => {},
  );
  return () => controller.abort();
}
