import type { WeighedTerm } from "./query.js";

/** What a memory and a query have in common. */
export interface Overlap {
  /** How often the memory has each term that it shares with the query. */
  matches: ReadonlyMap<WeighedTerm, number>;
  /** The memory's length, in terms. */
  length: number;
  /** From 0, no closer in meaning to the query than any text, to 1. It is 0 without an embedding. */
  similarity: number;
}

/** A `strong` overlap shows that the query is about something in the bank. A `weak` one counts only then. */
export type Relevance = "strong" | "weak" | "none";

const minSimilarity = 0.3;

/** A rare word counts 1, a common one about a fifth of that, and a word of any task a hundredth. */
const evidenceOf = (terms: Iterable<WeighedTerm>): number =>
  Array.from(terms).reduce((sum, { specificity }) => sum + specificity ** 2, 0);

/**
 * Judges whether an overlap is more than chance. A score cannot: in a small bank every word looks alike, and some
 * memory always scores best.
 *
 * A memory must have a good share of a short query. No memory has that of a long one, so there it must exceed what
 * two texts of their lengths share by accident.
 */
export function relevanceTo(query: readonly WeighedTerm[], memories: number): (overlap: Overlap) => Relevance {
  const whole = evidenceOf(query);
  // Words of any task count only when the query has nothing else, and the memory has most of them.
  const least = Math.min(0.6 * whole, 0.1);
  // The more memories there are, the likelier that one of them has some word of the query.
  const strongShare = 0.25 + 0.05 * Math.min(3, Math.log10(memories));
  return ({ matches, length, similarity }) => {
    if (similarity >= minSimilarity) return "strong";
    if (matches.size === 0) return "none";
    const shared = evidenceOf(matches.keys());
    const beyondChance = 0.08 * Math.sqrt(Math.min(whole, 40) * length);
    if (shared < least) return "none";
    if (shared >= Math.min(whole * strongShare, beyondChance)) return "strong";
    return shared >= Math.min(whole * 0.25, beyondChance) / 2 ? "weak" : "none";
  };
}
