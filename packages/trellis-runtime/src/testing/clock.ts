import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../engine/clock.js";

export interface TestClock extends Clock {
  /** Moves time on, waking each sleeper at its own time. */
  advance(ms: number): Promise<void>;
  /** Resolves once something sleeps that is due within `withinMs`, and gives how long the earliest has to go. */
  sleeping(withinMs?: number): Promise<number>;
}

/** A clock that stands still until it is told. Pass it as a run's `clock`, and timeouts and backoff take no time. */
export function createTestClock({ now = 0 }: { now?: number } = {}): TestClock {
  const sleepers = new Set<{ until: number; wake(): void }>();
  let watchers: (() => void)[] = [];
  const earliest = () => [...sleepers].sort((one, other) => one.until - other.until)[0];
  return {
    now: () => now,
    sleep: (ms, signal) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        const sleeper = { until: now + ms, wake: resolve };
        sleepers.add(sleeper);
        signal.addEventListener("abort", () => {
          sleepers.delete(sleeper);
          reject(signal.reason);
        });
        for (const notify of watchers) notify();
        watchers = [];
      }),
    async advance(ms) {
      const target = now + ms;
      for (let next = earliest(); next && next.until <= target; next = earliest()) {
        now = next.until;
        sleepers.delete(next);
        next.wake();
        await nextTurn();
      }
      now = target;
    },
    async sleeping(withinMs = Number.POSITIVE_INFINITY) {
      for (;;) {
        const next = earliest();
        if (next && next.until - now <= withinMs) return next.until - now;
        await new Promise<void>((resolve) => watchers.push(resolve));
      }
    },
  };
}
