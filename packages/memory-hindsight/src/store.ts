import {
  bankSchema,
  checked,
  checkRecords,
  MemoryError,
  type MemoryStore,
  memoryIdSchema,
  primerSchema,
  tagsSchema,
} from "@espalier/memory-core";
import { z } from "zod";
import { listBanks } from "./banks.js";
import type { Call } from "./http.js";
import { forgetMemory, listMemories } from "./memories.js";
import { type HindsightOptions, optionsIn, settingsOf } from "./options.js";
import { forgetPrimer, listPrimers, putPrimer, readPrimers } from "./primers.js";
import { recall } from "./recall.js";
import { retain } from "./retain.js";

const inBank = z.object({ bank: bankSchema });
const byId = inBank.extend({ id: memoryIdSchema });
const byReader = inBank.extend({ tags: tagsSchema.prefault([]) });
const primersRequest = byReader.extend({ ids: z.array(memoryIdSchema) });
const recallRequest = byReader.extend({
  query: z.string(),
  maxTokens: z.number().nonnegative(),
  budget: z.enum(["low", "mid", "high"]).default("mid"),
  exclude: z.record(z.string(), z.string()).optional(),
  shorten: z.boolean().optional(),
});

const parsed = <Schema extends z.ZodType>(schema: Schema, request: unknown) => checked(schema, request, "The request");

/**
 * A store on a Hindsight server. It makes no request until it is used, and throws a `MemoryError` for bad options.
 * `close` ends the calls that are under way. The server keeps no earlier texts, so there is no `history`.
 */
export function openHindsightMemoryStore(options: HindsightOptions): MemoryStore {
  const settings = settingsOf(options);
  const running = new Set<AbortController>();
  let closed: MemoryError | undefined;

  /** No request outlives the call that made it. */
  async function run<Result>(work: (call: Call) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    if (closed) throw closed;
    signal?.throwIfAborted();
    const own = new AbortController();
    running.add(own);
    try {
      return await work({ settings, signal: signal ? AbortSignal.any([signal, own.signal]) : own.signal });
    } finally {
      running.delete(own);
      own.abort();
    }
  }

  return {
    id: `hindsight:${settings.url}`,
    recallTimeoutMs: settings.recallTimeoutMs,
    retain: (records, { signal } = {}) => run((call) => retain(call, checkRecords(records)), signal),
    recall: (request) =>
      run((call) => recall(call, { ...parsed(recallRequest, request), only: request.only }), request.signal),
    primers: (request) => run((call) => readPrimers(call, parsed(primersRequest, request)), request.signal),
    banks: () => run(listBanks),
    list: (request) => run((call) => listMemories(call, parsed(inBank, request).bank)),
    forget: (request) => run((call) => forgetMemory(call, parsed(byId, request))),
    putPrimer: (primer) => run((call) => putPrimer(call, checked(primerSchema, primer, "The primer"))),
    listPrimers: (request) => run((call) => listPrimers(call, parsed(inBank, request).bank)),
    forgetPrimer: (request) => run((call) => forgetPrimer(call, parsed(byId, request))),
    async close() {
      closed ??= new MemoryError("store_refused", "The Hindsight store is closed. Open another.");
      for (const call of running) call.abort(closed);
    },
  };
}

/** The store that `HINDSIGHT_URL` and `HINDSIGHT_API_KEY` name. Undefined when the URL is unset or blank. */
export function hindsightFromEnv(env: Readonly<Record<string, string | undefined>>): MemoryStore | undefined {
  const options = optionsIn(env);
  return options && openHindsightMemoryStore(options);
}
