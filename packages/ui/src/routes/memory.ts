import { isTrialBank } from "@espalier/evals/internal";
import { bankSchema, forgetMemory, isTally, type MemoryStore } from "@espalier/memory-core";
import { Hono } from "hono";
import { z } from "zod";
import { type MemoryAccess, Refusal } from "../options.js";
import { bodyOf, checked, words } from "../requests.js";
import { hasEveryWord } from "../search.js";
import type { Banks, MemoryList } from "../wire.js";

const recallTokens = 8192;

const listQuery = z.object({
  bank: bankSchema,
  q: z.string().default(""),
  /** `words` looks through the whole bank. `recall` ranks as a task's recall does, and obeys the tag rule. */
  by: z.enum(["words", "recall"]).default("words"),
  limit: z.coerce.number().int().min(1).default(50),
});

async function find(
  store: MemoryStore,
  { bank, q, by, limit, tags }: z.output<typeof listQuery> & Pick<Banks, "tags">,
): Promise<MemoryList> {
  if (by === "recall" && q.trim()) {
    const memories = await store.recall({ bank, query: q, tags, maxTokens: recallTokens });
    return { memories: memories.slice(0, limit), primers: [], total: memories.length };
  }
  const [all, primers] = await Promise.all([store.list({ bank }), store.listPrimers({ bank })]);
  const found = all.filter(
    ({ id, text, tags, metadata }) =>
      !isTally({ metadata }) && hasEveryWord([id, text, ...tags, metadata.run, metadata.replaces], q),
  );
  return {
    memories: found.toReversed().slice(0, limit),
    primers: primers.filter(({ id, text, tags }) => hasEveryWord([id, text, ...tags], q)),
    total: found.length,
  };
}

export const forgetRequest = z.strictObject({
  bank: words(1000),
  id: z.string().min(1),
  primer: z.boolean().default(false),
});

export function memoryRoutes(access: MemoryAccess): Hono {
  const tags = access.policy?.tags ?? [];
  return new Hono()
    .get("/banks", async (context) => {
      const all = await access.withStore((store) => store.banks());
      const [banks, trialBanks] = [all.filter((bank) => !isTrialBank(bank)), all.filter(isTrialBank)];
      return context.json({ banks, trialBanks, preferred: access.policy?.bank, tags } satisfies Banks);
    })
    .get("/", async (context) => {
      const query = checked(listQuery, context.req.query());
      return context.json(await access.withStore((store) => find(store, { ...query, tags })));
    })
    .post("/forget", async (context) => {
      const { primer, ...target } = await bodyOf(context, forgetRequest);
      if (isTrialBank(target.bank))
        throw new Refusal(
          `The bank ${target.bank} belongs to an experiment, whose results rest on it. It cannot be changed here.`,
        );
      const found = await access.withStore((store) =>
        primer ? store.forgetPrimer(target) : forgetMemory(store, target),
      );
      if (!found) throw new Refusal(`The bank ${target.bank} no longer has that.`, 404);
      return context.json({});
    });
}
