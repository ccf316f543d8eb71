import { setImmediate as nextTurn } from "node:timers/promises";
import type { Pause } from "./storage.js";

const sliceMs = 8;

export function pauser(signal: AbortSignal | undefined): Pause {
  let resumed = performance.now();
  return async () => {
    if (performance.now() - resumed >= sliceMs) {
      await nextTurn();
      resumed = performance.now();
    }
    signal?.throwIfAborted();
  };
}

/** Settles as `work` does, or rejects as soon as the signal aborts. */
export function orAbort<Result>(work: PromiseLike<Result>, signal: AbortSignal | undefined): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    if (signal?.aborted) abort();
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}

/** A page ends when the weights of its items add up to `size`. */
export function* pagesOf<Item>(items: Iterable<Item>, size: number, weightOf = (_: Item) => 1): Generator<Item[]> {
  let page: Item[] = [];
  let weight = 0;
  for (const item of items) {
    page.push(item);
    weight += weightOf(item);
    if (weight < size) continue;
    yield page;
    [page, weight] = [[], 0];
  }
  if (page.length > 0) yield page;
}
