import type { StoredMemory } from "../store/contract.js";
import { isClaim, isEvent, type Passage, passagesOf } from "./passages.js";

/** Neighbouring words, or characters where a script has no spaces. */
function pairsOf({ shape }: Passage): string[] {
  const words =
    shape.slice(shape.lastIndexOf("\n") + 1).match(/[\u0e00-\u0eff\u3040-\u9fff]|[^ \u0e00-\u0eff\u3040-\u9fff]+/g) ??
    [];
  return words.map((word, index) => `${words[index - 1] ?? ""} ${word}`);
}

/** Tells the memories of a chore from those with something of their own to say. It is shown them best first. */
export class Routine {
  /** For each group, how many memories had each shape and each pair of words. */
  private readonly groups = new Map<string, Map<string, number>>();

  /** `enough` memories may say a thing before it is routine. */
  constructor(private readonly enough: number) {}

  /**
   * Whether the memory says only what enough earlier ones of its group said, but for numbers, the names in a report, or
   * its outcome. A group holds the memories that answer the same part of a query.
   */
  covers(memory: StoredMemory, group: string): boolean {
    const counts = this.groups.get(group) ?? new Map<string, number>();
    this.groups.set(group, counts);
    const isCommon = (text: string) => (counts.get(text) ?? 0) >= this.enough;
    const said = new Set<string>();
    const passages = passagesOf(memory).filter(({ line }) => line.part !== "files");
    const fresh = passages.filter((passage) => {
      if (isCommon(`\n${passage.shape}`)) return false;
      said.add(`\n${passage.shape}`);
      if (isClaim(passage) && !isEvent(passage)) return true;
      const pairs = pairsOf(passage);
      for (const pair of pairs) said.add(pair);
      return pairs.filter(isCommon).length <= pairs.length / 2;
    });
    for (const text of said) counts.set(text, (counts.get(text) ?? 0) + 1);
    return fresh.length < passages.length && !fresh.some(({ line }) => line.part === "statement");
  }
}
