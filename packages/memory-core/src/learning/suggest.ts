import { statementKey } from "../repeats/wording.js";
import type { StoredMemory } from "../store/contract.js";
import { corrected } from "../store/corrections.js";
import { isVisible } from "../store/records.js";
import { changedFilesOf, filesOf, type ReadFiles } from "./files.js";
import { legible, Recalled } from "./learner.js";
import { runsByLesson } from "./tally.js";

export interface Suggestion {
  id: string;
  text: string;
  files: string[];
  /** The number of runs in which it held. */
  held: number;
}

export interface SuggestOptions {
  /** The tags that the reader holds. */
  tags: readonly string[];
  /** What the project tells its agents already. */
  conventions: readonly string[];
  read: ReadFiles;
}

/** The lessons of a whole bank that still stand: first those that held in the most runs, and among equals the newest. */
export async function suggestLessons(
  bank: readonly StoredMemory[],
  { tags, conventions, read }: SuggestOptions,
): Promise<Suggestion[]> {
  const runsOf = runsByLesson(bank);
  const visible = bank.filter((memory) => isVisible(memory.tags, tags));
  const hasHeld = (memory: StoredMemory): boolean =>
    memory.metadata.outcome !== "failed" && runsOf(memory.text).length > 0;
  const written = new Recalled();
  // In Markdown, a line goes on in the next unless that starts an item or a heading.
  for (const text of conventions) written.add(text.replace(/(?<=\S)\r?\n[ \t]*(?=[^\s*#-])/g, " "));
  const standing = corrected(visible.filter(hasHeld), visible)
    .filter((memory) => hasHeld(memory) && written.remove(memory.text) !== "")
    .sort((one, other) => other.timestamp.localeCompare(one.timestamp));
  const changed = await changedFilesOf(standing, read);
  const byWording = new Map<string, { memory: StoredMemory; runs: Set<string> }>();
  for (const memory of standing.filter((_, index) => !changed[index])) {
    const key = statementKey(memory.text);
    const known = byWording.get(key) ?? { memory, runs: new Set() };
    for (const run of runsOf(memory.text)) known.runs.add(run);
    byWording.set(key, known);
  }
  return Array.from(byWording.values(), ({ memory, runs }) => ({
    id: memory.id,
    text: legible(memory.text),
    files: filesOf(memory),
    held: runs.size,
  })).sort((one, other) => other.held - one.held);
}
