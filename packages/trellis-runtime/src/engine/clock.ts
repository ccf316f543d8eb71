import { setTimeout as delay } from "node:timers/promises";

/** The time that timeouts, backoff and time budgets go by. */
export interface Clock {
  /** In milliseconds since 1970. */
  now(): number;
  /** Rejects when the signal fires. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }),
};
