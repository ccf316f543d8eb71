import type { LabelledText } from "./forge.js";

export const EDITED: LabelledText = {
  text: undefined,
  doubt:
    "The issue may have been edited after it was labelled, and its earlier text cannot be read. " +
    "Read it as it stands, then take the label off and put it on again.",
};

/**
 * Which revision of a body stood at `labelledAt`. `revisions` are oldest first, from the one that the issue was filed
 * with, and a host keeps at most `kept` of them.
 *
 * Times are whole seconds, so an edit in the label's own second may have come on either side of it. A full history
 * has lost revisions, which someone can bring about by editing often.
 */
export function revisionAt<T extends { at: number }>(
  revisions: T[],
  labelledAt: number,
  kept: number,
): T | "current" | "unknown" {
  const edits = revisions.slice(1);
  if (edits.every(({ at }) => at < labelledAt)) return "current";
  if (revisions.length >= kept || edits.some(({ at }) => at === labelledAt)) return "unknown";
  return edits.findLast(({ at }) => at < labelledAt) ?? revisions[0] ?? "unknown";
}
