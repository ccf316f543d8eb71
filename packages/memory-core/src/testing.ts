import { correctionCases } from "./conformance/corrections.js";
import { isolationCases } from "./conformance/isolation.js";
import { recallCases } from "./conformance/recall.js";
import { runCase } from "./conformance/scene.js";
import { writeCases } from "./conformance/writes.js";
import type { MemoryStore } from "./store/contract.js";

export interface ConformanceCase {
  name: string;
  /** Rejects, with a `node:assert` error, when the store breaks the contract. */
  run(): Promise<void>;
}

/**
 * What every `MemoryStore` must do, as cases for any test runner.
 *
 * Each call of `open` must give another handle on the same storage. A case works in banks with random names, empties
 * them and closes its handles, so the storage may hold other data and cases may run at once.
 *
 * @example
 * for (const { name, run } of memoryStoreConformance(openMyStore)) test(name, run);
 */
export function memoryStoreConformance(open: () => Promise<MemoryStore>): ConformanceCase[] {
  return Object.entries({ ...isolationCases, ...writeCases, ...recallCases, ...correctionCases }).map(
    ([name, body]) => ({
      name,
      run: () => runCase(open, body),
    }),
  );
}
