import { loadTokenizer, type RecallBudget, type StoredMemory, selectMemories } from "@espalier/memory-core";
import pMap, { pMapSkip } from "p-map";
import { relatedByCorrection } from "./corrections.js";
import { detailOf, isAbsence } from "./failures.js";
import { type Call, concurrency, send, valueIn } from "./http.js";
import { readMemory } from "./memories.js";
import { bankPath, documentIdOf } from "./names.js";
import { fitQuery, hasWord, maxQueryTokens, smallerLimit } from "./query.js";
import { type Fact, recallSchema } from "./replies.js";
import { admits, type Candidate, candidatesOf, type Reader, tagGroupsOf } from "./selection.js";

export interface Search extends Reader {
  query: string;
  maxTokens: number;
  budget: RecallBudget;
  only?(memory: StoredMemory): boolean;
  shorten?: boolean;
}

/** The server may stop at the first fact that does not fit, and knows nothing of `exclude`, so it gets ample room. */
const serverMaxTokens = 1_000_000;

/** The facts found, and the query as it was sent. */
async function searchFacts(call: Call, search: Search): Promise<{ query: string; facts: Fact[] }> {
  const tokenizer = await loadTokenizer();
  for (let limit = maxQueryTokens; ; ) {
    const query = fitQuery(search.query, limit, tokenizer);
    if (!hasWord(query)) return { query, facts: [] };
    const body = {
      query,
      budget: search.budget,
      tag_groups: tagGroupsOf(search.tags),
      // An observation blends several memories, so it can be neither traced to an id nor excluded by its origin.
      types: ["world", "experience"],
      max_tokens: serverMaxTokens,
      include: { entities: null },
    };
    const reply = await send(call, { method: "POST", path: bankPath(search.bank, "memories", "recall"), body });
    if (isAbsence(reply)) return { query, facts: [] };
    const smaller = reply.status === 400 && smallerLimit(detailOf(reply), tokenizer.count(query));
    if (!smaller) return { query, facts: valueIn(call, reply, recallSchema).results };
    limit = smaller;
  }
}

/** Each memory whole, fetched as it is needed. */
async function* memoriesOf(call: Call, search: Search, candidates: Candidate[]): AsyncGenerator<StoredMemory> {
  const complete = async ({ memory, whole }: Candidate) => {
    const found = whole ? memory : await readMemory(call, search.bank, documentIdOf(memory.id));
    // It may have been forgotten or corrected since the search.
    return found && admits(search, found) ? found : pMapSkip;
  };
  for (let from = 0; from < candidates.length; from += concurrency) {
    yield* await pMap(candidates.slice(from, from + concurrency), complete);
  }
}

export async function recall(call: Call, search: Search): Promise<StoredMemory[]> {
  const { query, facts } = await searchFacts(call, search);
  const { count } = await loadTokenizer();
  return selectMemories(memoriesOf(call, search, candidatesOf(facts, { ...search, query, count })), {
    ...search,
    related: (memories) => relatedByCorrection(call, search, memories),
  });
}
