import type { Command } from "commander";
import { oneLine, print } from "../../display/terminal.js";
import { type Candidate, expectedAfter } from "./candidates.js";

/** Newest first. The trials of experiments would bury the others. */
async function runCandidates(): Promise<Candidate[]> {
  const [{ inOwnJournals }, { experimentOfTrial }] = await Promise.all([
    import("../../project/journals.js"),
    import("@espalier/trellis-runtime/projection"),
  ]);
  const runs = (await inOwnJournals((journal) => journal.list())).flat().filter((run) => !experimentOfTrial(run));
  return runs.map(({ runId, status, workflow, input }) => {
    const { prompt } = Object(input) as { prompt?: unknown };
    return { word: runId, description: `${status}: ${oneLine(typeof prompt === "string" ? prompt : workflow, 60)}` };
  });
}

/** Prints what the scripts in `scripts.ts` read. */
export function completeWords(program: Command): (words: string[]) => Promise<number> {
  return async (words) => {
    const { prefix, candidates, from } = expectedAfter(program, words);
    const all = from === "runs" ? await runCandidates() : candidates;
    const matching = all.filter(({ word }) => word.startsWith(prefix));
    if (from === "files" && (matching.length === 0 || prefix === "")) print(":files");
    else for (const { word, description } of matching) print(description ? `${word}\t${description}` : word);
    return 0;
  };
}
