import { afterAwake, awakeMs } from "@espalier/workspace";
import * as EffectClock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";

/** The time that timeouts, backoff and time budgets go by. */
export interface Clock {
  /** In milliseconds since 1970. */
  now(): number;
  /** Rejects when the signal fires. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

/** Makes an effect go by the caller's clock, if the caller gave one. */
export function withClock<Value, Failure>(
  effect: Effect.Effect<Value, Failure>,
  clock: Clock | undefined,
): Effect.Effect<Value, Failure> {
  if (!clock) return effect;
  const millis = (): number => clock.now();
  const nanos = (): bigint => BigInt(Math.round(clock.now() * 1e6));
  return Effect.provideService(effect, EffectClock.Clock, {
    currentTimeMillisUnsafe: millis,
    currentTimeMillis: Effect.sync(millis),
    currentTimeNanosUnsafe: nanos,
    currentTimeNanos: Effect.sync(nanos),
    monotonicTimeNanosUnsafe: nanos,
    monotonicTimeNanos: Effect.sync(nanos),
    sleep: (duration) =>
      Duration.isPositive(duration)
        ? Effect.promise((signal) => clock.sleep(Duration.toMillis(duration), signal))
        : Effect.yieldNow,
  });
}

/** Waits out a timeout: by the caller's clock if there is one, and otherwise for so much time without suspensions. */
export function timeoutOf(ms: number, clock: Clock | undefined): Effect.Effect<void> {
  if (clock) return Effect.sleep(ms);
  return Effect.callback((resume) => Effect.sync(afterAwake(ms, () => resume(Effect.void))));
}

/** A shorter gap is not worth recording. */
const shortestSuspensionMs = 250;

/**
 * Each call of the result gives how long the process was suspended since the call before, if it was. That is the wall
 * time that the awake clock has not counted, so it covers a machine's sleep as well as a stopped process.
 */
export function watchSuspensions(): () => number | undefined {
  const lag = (): number => Date.now() - awakeMs();
  let before = lag();
  return () => {
    const gap = lag() - before;
    before += gap;
    return gap >= shortestSuspensionMs ? Math.round(gap) : undefined;
  };
}

/** Resolves when the promise has settled, or after `ms` of awake time, whatever clock the run goes by. */
export function settledWithin(promise: Promise<unknown>, ms: number): Promise<void> {
  const settled = Effect.promise(() => Promise.allSettled([promise]));
  return Effect.runPromise(Effect.asVoid(Effect.raceFirst(settled, timeoutOf(ms, undefined))));
}
