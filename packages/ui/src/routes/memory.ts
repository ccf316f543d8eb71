import { isTrialBank } from "@espalier/evals/internal";
import {
  bankSchema,
  forgetMemory,
  isTally,
  type MemoryStore,
  type Primer,
  type StoredMemory,
} from "@espalier/memory-core";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { type MemoryAccess, Refusal } from "../options.js";
import { bodyOf, checked, words } from "../requests.js";
import { hasEveryWord } from "../search.js";

export interface Banks {
  banks: string[];
  /** The copies that experiments have made for their arms. They can be read, but not changed. */
  trialBanks: string[];
  preferred?: string;
}

export interface MemoryList {
  memories: StoredMemory[];
  primers: Primer[];
  /** Of the memories that match, listed or not. */
  total: number;
  /** The counting stopped at `total`, and more may match. */
  atLeast?: boolean;
  /** Of a recall: the tags that it held. */
  tags?: readonly string[];
}

const recallTokens = 8192;
const mostCounted = 1000;
const forgetSeconds = 20;

const listQuery = z.object({
  bank: bankSchema,
  q: z.string().trim().default(""),
  /** `words` looks through the whole bank. `recall` ranks as a task's recall does, and obeys the tag rule. */
  by: z.enum(["words", "recall"]).default("words"),
  limit: z.coerce.number().int().min(1).default(50),
});
type ListQuery = z.output<typeof listQuery>;

const forgetRequest = z.strictObject({
  bank: words(1000),
  id: z.string().min(1),
  primer: z.boolean().default(false),
});

async function memoriesWith(store: MemoryStore, { bank, q, limit }: ListQuery): Promise<Omit<MemoryList, "primers">> {
  const only = ({ id, text, tags, metadata }: StoredMemory): boolean =>
    !isTally({ metadata }) && hasEveryWord([id, text, ...tags, metadata.run, metadata.replaces], q);
  const { memories, unread } = store.latest
    ? await store.latest({ bank, only, mentioning: q, limit: q ? Math.max(limit, mostCounted) : limit })
    : { memories: (await store.list({ bank })).filter(only).reverse(), unread: 0 };
  const counted = q ? { total: memories.length, atLeast: unread > 0 } : { total: memories.length + unread };
  return { memories: memories.slice(0, limit), ...counted };
}

async function byWords(store: MemoryStore, query: ListQuery): Promise<MemoryList> {
  const [found, primers] = await Promise.all([memoriesWith(store, query), store.listPrimers({ bank: query.bank })]);
  return { ...found, primers: primers.filter(({ id, text, tags }) => hasEveryWord([id, text, ...tags], query.q)) };
}

async function byRecall(
  store: MemoryStore,
  { bank, q, limit }: ListQuery,
  tags: readonly string[],
): Promise<MemoryList> {
  const memories = await store.recall({ bank, query: q, tags, maxTokens: recallTokens });
  return { memories: memories.slice(0, limit), primers: [], total: memories.length, tags };
}

/** The write goes on after the refusal, since a lesson is taken out of its digests in several steps. */
function withDeadline(forgetting: Promise<boolean>): Promise<boolean> {
  const late = `The memory store has not answered for ${forgetSeconds} seconds, so this may not be forgotten yet. Check the store, and try again.`;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Refusal(late)), forgetSeconds * 1000).unref();
    forgetting.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export function memoryRoutes(access: MemoryAccess): Hono {
  const policy = async () => access.readPolicy?.() ?? access.policy;

  /** A large bank may take long, so a read has no deadline. The store is given back once the page stops waiting. */
  const read = <Result>({ req }: Context, use: (store: MemoryStore) => Promise<Result>): Promise<Result> =>
    access.withStore(
      (store) =>
        new Promise<Result>((resolve, reject) => {
          const { signal } = req.raw;
          signal.throwIfAborted();
          signal.addEventListener("abort", () => reject(new Refusal("The page has stopped waiting.")));
          use(store).then(resolve, reject);
        }),
    );

  return new Hono()
    .get("/banks", async (context) => {
      const preferred = (await policy())?.bank;
      const all = await read(context, (store) => store.banks());
      const [banks, trialBanks] = [all.filter((bank) => !isTrialBank(bank)), all.filter(isTrialBank)];
      return context.json({ banks, trialBanks, preferred } satisfies Banks);
    })
    .get("/", async (context) => {
      const query = checked(listQuery, context.req.query());
      const tags = query.by === "recall" && query.q ? ((await policy())?.tags ?? []) : undefined;
      return context.json(
        await read(context, (store) => (tags ? byRecall(store, query, tags) : byWords(store, query))),
      );
    })
    .post("/forget", async (context) => {
      const { primer, ...target } = await bodyOf(context, forgetRequest);
      if (isTrialBank(target.bank))
        throw new Refusal(
          `The bank ${target.bank} belongs to an experiment, whose results rest on it. It cannot be changed here.`,
        );
      const found = await withDeadline(
        access.withStore((store) => (primer ? store.forgetPrimer(target) : forgetMemory(store, target))),
      );
      if (!found) throw new Refusal(`The bank ${target.bank} no longer has that.`, 404);
      return context.json({});
    });
}
