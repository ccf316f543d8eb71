import { type Block, buildBlock, type ChangedFiles, shortIdOf } from "./block.js";
import type { MemoryConfig } from "./policy.js";
import type { MemoryStore, Primer, StoredMemory } from "./store/contract.js";
import { isVisible, messageOf } from "./store/records.js";
import { loadTokenizer } from "./tokens.js";

const recallDeadlineMs = 5000;

export interface Recollection extends Block {
  /** What went wrong, if anything did. The block holds whatever did arrive. */
  problems: string[];
}

export interface RecallOptions {
  /** A promise that rejects counts as a failed recall. */
  store: MemoryStore | Promise<MemoryStore>;
  config: MemoryConfig;
  /** With false, only the primers are fetched. */
  query: string | false;
  /** Leaves out the memories whose metadata has all of these values. */
  exclude?: Record<string, string>;
  /** Keeps only the memories that pass. The others correct none of them. */
  only?(memory: StoredMemory): boolean;
  deadlineMs?: number;
  /**
   * Gives, for each recalled memory in turn, its files that are gone or were rewritten. Such a memory ranks lower, and
   * its label says so. If this fails or misses the deadline, the block comes without those marks.
   */
  changedFiles?(
    memories: readonly StoredMemory[],
    options: { signal: AbortSignal },
  ): Promise<readonly (ChangedFiles | undefined)[]>;
  /** The zone of the block's dates, such as `Europe/Berlin`. Default: the user's. */
  timeZone?: string;
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en-US", { timeZone }));
  } catch {
    return false;
  }
}

/** Fetches a policy's primers and memories, each on its own, and builds the block. It never rejects or runs late. */
export async function recallBlock({
  store,
  config,
  query,
  exclude,
  only,
  deadlineMs = recallDeadlineMs,
  changedFiles,
  timeZone,
}: RecallOptions): Promise<Recollection> {
  const { banks, tags, maxTokens, budget, primers: ids } = config;
  const problems: string[] = [];
  const deadline = new AbortController();
  const { signal } = deadline;
  const timer = setTimeout(() => deadline.abort(), deadlineMs);
  const late = new Promise<never>((_, reject) => signal.addEventListener("abort", reject));
  late.catch(() => {});
  const attempt = async <Item>(what: string, work: () => Promise<Item[]>): Promise<Item[]> => {
    try {
      return await Promise.race([work(), late]);
    } catch (error) {
      const cause = signal.aborted ? `No answer came within ${deadlineMs / 1000} seconds.` : messageOf(error);
      problems.push(`Could not ${what}. ${cause}`);
      return [];
    }
  };
  const ask = <Item extends Primer>(what: string, bank: string, request: (opened: MemoryStore) => Promise<Item[]>) =>
    attempt(`fetch ${what} from the bank "${bank}"`, async () =>
      (await request(await store)).filter((item) => isVisible(item.tags ?? [], tags)),
    );
  const [primersByBank, byBank] = await Promise.all([
    Promise.all(
      ids.length === 0
        ? []
        : banks.map((bank) => ask("primers", bank, (opened) => opened.primers({ bank, ids, tags, signal }))),
    ),
    Promise.all(
      query === false
        ? []
        : banks.map((bank) =>
            ask("memories", bank, async (opened) => {
              const request = { bank, query, tags, maxTokens, budget, exclude, only, shorten: true, signal };
              // A store of the user's own may not know `only`.
              return (await opened.recall(request)).filter((memory) => only?.(memory) ?? true);
            }),
          ),
    ),
  ]);
  const fetchedAll = problems.length === 0;
  const memories = byBank.flat();
  const changed =
    changedFiles && memories.length > 0 && !signal.aborted
      ? await attempt("check the files of the recalled memories", async () => [
          ...(await changedFiles(memories, { signal })),
        ])
      : [];
  clearTimeout(timer);
  const changes = new Map(memories.map((memory, index) => [shortIdOf(memory), changed[index] ?? undefined]));
  if (timeZone !== undefined && !isTimeZone(timeZone)) {
    problems.push(`"${timeZone}" is not a time zone, so dates are in the machine's. Name one such as Europe/Berlin.`);
    timeZone = undefined;
  }

  const primers = ids.flatMap((id) => primersByBank.flat().find((primer) => primer.id === id) ?? []);
  const nothing = primers.length === 0 && memories.length === 0;
  const built = nothing
    ? { block: "", tokens: 0, primers: [], memories: [] }
    : buildBlock({ primers, byBank, maxTokens, query: query || "", changes, timeZone }, await loadTokenizer());
  for (const id of ids) {
    const shown = built.primers.find((primer) => primer.id === id);
    if (primers.some((primer) => primer.id === id)) {
      if (!shown || shown.shortened)
        problems.push(`The primer "${id}" does not fit in ${maxTokens} tokens. Raise maxTokens.`);
    } else if (fetchedAll)
      problems.push(`No primer "${id}" is visible in ${banks.join(", ")}. Check its id and its tags.`);
  }
  return { ...built, problems };
}
