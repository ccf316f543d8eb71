import { existsSync } from "node:fs";
import { copySqliteMemoryToPostgres } from "@espalier/memory-core/postgres";
import { journalPath, memoryPath, projectNumberIn, stateDirsFor } from "@espalier/trellis-runtime/internal";
import { copyJournal, openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { count } from "@espalier/trellis-runtime/projection";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { CommandError } from "../../command-error.js";
import { oneLine, print, printWarning } from "../../display/terminal.js";
import { requireDatabase } from "../../project/journals.js";

const listed = (names: readonly string[]): string => oneLine(names.join(", "), 1000);

/** Each of these two resolves to what it left out. */
async function copyRuns(path: string, url: string): Promise<string[]> {
  const to = await openPostgresJournal({ url });
  try {
    const from = await openSqliteJournal({ path });
    const { copied, present, running, different } = await copyJournal({ from, to }).finally(() => from.close());
    print(`Copied ${count(copied.length, "run")} to ${to.name}; ${present.length} there already.`);
    return [
      running.length > 0 && `Still running, so left out: ${listed(running)}. Copy again when they have stopped.`,
      different.length > 0 && `Postgres has a different run of each of these ids, and keeps it: ${listed(different)}.`,
    ].filter((problem) => problem !== false);
  } finally {
    await to.close();
  }
}

async function copyMemory(path: string, url: string): Promise<string[]> {
  const project = await projectNumberIn({ url });
  const { memories, primers, skipped, conflicts } = await copySqliteMemoryToPostgres({ path, url, project });
  print(`Copied ${count(memories, "memory", "memories")} and ${count(primers, "primer")}; ${skipped} there already.`);
  const names = conflicts.map(({ kind, bank, id }) => `${kind} ${id} in ${bank}`);
  return names.length > 0 ? [`Postgres has a different version of each of these, and keeps it: ${listed(names)}.`] : [];
}

export async function copyToPostgres(): Promise<number> {
  const url = requireDatabase("The copy");
  const stateDirs = stateDirsFor(process.cwd());
  const journals = stateDirs.map(journalPath).filter((path) => existsSync(path));
  const memories = stateDirs.map(memoryPath).filter((path) => existsSync(path));
  if (journals.length + memories.length === 0)
    throw new CommandError(`${stateDirs[0]} has no runs or memory in SQLite. Run this in the project that has them.`);
  const problems: string[] = [];
  for (const path of journals) problems.push(...(await copyRuns(path, url)));
  for (const path of memories) problems.push(...(await copyMemory(path, url)));
  for (const problem of problems) printWarning(problem);
  return problems.length > 0 ? 1 : 0;
}
