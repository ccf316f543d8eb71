import { type Block, buildBlock } from "./block.js";
import type { MemoryConfig } from "./policy.js";
import type { MemoryStore, Primer } from "./store/contract.js";
import { isVisible } from "./store/records.js";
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
  deadlineMs?: number;
}

/** Fetches a policy's primers and memories, each on its own, and builds the block. It never rejects or runs late. */
export async function recallBlock({
  store,
  config,
  query,
  exclude,
  deadlineMs = recallDeadlineMs,
}: RecallOptions): Promise<Recollection> {
  const { banks, tags, maxTokens, budget, primers: ids } = config;
  const problems: string[] = [];
  const deadline = new AbortController();
  const { signal } = deadline;
  const timer = setTimeout(() => deadline.abort(), deadlineMs);
  const late = new Promise<never>((_, reject) => signal.addEventListener("abort", reject));
  late.catch(() => {});
  const ask = async <Item extends Primer>(
    what: string,
    bank: string,
    request: (opened: MemoryStore) => Promise<Item[]>,
  ): Promise<Item[]> => {
    try {
      const items = await Promise.race([Promise.resolve(store).then(request), late]);
      return items.filter((item) => isVisible(item.tags ?? [], tags));
    } catch (error) {
      const cause = signal.aborted
        ? `No answer came within ${deadlineMs / 1000} seconds.`
        : String((error as Error)?.message ?? error);
      problems.push(`Could not fetch ${what} from the bank "${bank}". ${cause}`);
      return [];
    }
  };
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
            ask("memories", bank, (opened) => opened.recall({ bank, query, tags, maxTokens, budget, exclude, signal })),
          ),
    ),
  ]);
  clearTimeout(timer);

  const primers = ids.flatMap((id) => primersByBank.flat().find((primer) => primer.id === id) ?? []);
  const fetchedAll = problems.length === 0;
  const nothing = primers.length === 0 && byBank.flat().length === 0;
  const built = nothing
    ? { block: "", tokens: 0, primers: [], memories: [] }
    : buildBlock({ primers, byBank, maxTokens }, await loadTokenizer());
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
