// The clock that timeouts go by. It stands still while this process is suspended or the machine sleeps.
//
// A thread of its own keeps a heartbeat, and takes a beat that comes very late for a suspension. A timer on the main
// thread could not tell a suspension from a busy or blocked event loop.

import { Worker } from "node:worker_threads";

const BEAT_MS = 100;
/** The most that counts between two beats. So time still passes on a machine that is too loaded to beat on time. */
const LONGEST_GAP_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** In nanoseconds: all the time that has not counted, and the most that the clock may show before the next beat. */
const [SUSPENDED, CEILING] = [0, 1];

const heartbeat = `
  const { shared, gap } = require("node:worker_threads").workerData;
  setInterval(() => {
    const shown = process.hrtime.bigint() - Atomics.load(shared, ${SUSPENDED});
    const ceiling = Atomics.load(shared, ${CEILING});
    if (shown > ceiling) Atomics.add(shared, ${SUSPENDED}, shown - ceiling);
    Atomics.store(shared, ${CEILING}, (shown > ceiling ? ceiling : shown) + gap);
  }, ${BEAT_MS});`;

let state: BigInt64Array | undefined;

function startHeartbeat(): BigInt64Array {
  const shared = new BigInt64Array(new SharedArrayBuffer(16));
  const gap = BigInt(LONGEST_GAP_MS * 1e6);
  shared[CEILING] = process.hrtime.bigint() + gap;
  // Without a heartbeat all time counts, since a clock that stood still would let no timeout fire.
  const countAll = (): void => void Atomics.store(shared, CEILING, 2n ** 63n - 1n);
  try {
    const options = { eval: true, workerData: { shared, gap }, execArgv: [], env: {} };
    new Worker(heartbeat, options).on("error", countAll).on("exit", countAll).unref();
  } catch {
    countAll();
  }
  return shared;
}

/** Milliseconds from an arbitrary start, without the time during which this process was suspended. */
export function awakeMs(): number {
  state ??= startHeartbeat();
  // The heartbeat writes these two in the opposite order, so a new ceiling is never read beside an old total.
  const ceiling = Atomics.load(state, CEILING);
  const shown = process.hrtime.bigint() - Atomics.load(state, SUSPENDED);
  return Math.min(Number(shown), Number(ceiling)) / 1e6;
}

/** Like `setTimeout`, but only the time during which this process is awake counts. The result cancels it. */
export function afterAwake(ms: number, act: () => void): () => void {
  const due = awakeMs() + ms;
  const wait = (left: number): NodeJS.Timeout => setTimeout(check, Math.min(Math.ceil(left), LONGEST_TIMER_MS));
  function check(): void {
    const left = due - awakeMs();
    if (left > 0) timer = wait(left);
    else act();
  }
  let timer = wait(ms);
  return () => clearTimeout(timer);
}

/** Gives `work` a signal that fires once this process has been awake for `ms`, and never without `ms`. */
export async function withAwakeTimeout<Value>(
  ms: number | undefined,
  work: (timeout: AbortSignal) => Promise<Value>,
): Promise<{ value: Value; timedOut: boolean }> {
  const timeout = new AbortController();
  const cancel = ms === undefined ? undefined : afterAwake(ms, () => timeout.abort());
  try {
    return { value: await work(timeout.signal), timedOut: timeout.signal.aborted };
  } finally {
    cancel?.();
  }
}
