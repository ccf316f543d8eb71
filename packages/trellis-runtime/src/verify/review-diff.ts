// How a change is shown to its review. What does not fit in the prompt is named there, and can be read with a tool.

import { defineTool, type ToolDefinition } from "@espalier/tool-context";
import type { ReviewBriefing } from "@espalier/trellis-ir";
import type { FileChange, Range, Workspace } from "@espalier/workspace";
import { z } from "zod";

const maxPromptBytes = 120_000;
const maxFilesShown = 400;
const pageBytes = 60_000;
/** A page goes on for at most this much, to the end of its last line, so that no secret is split between two pages. */
const overhangBytes = 4000;

const linesOf = ({ added, removed }: FileChange): number => added + removed;

/** `first` holds the paths that the review must approve. They come before the rest, and then the smallest files do. */
export async function diffForReview(
  workspace: Workspace,
  range: Range,
  first: readonly string[],
): Promise<ReviewBriefing["diff"]> {
  const files = await workspace.measure(range);
  const urgent = new Set(first);
  const rank = (file: FileChange): number => Number(!urgent.has(file.path));
  const ranked = files
    .filter((file) => !file.binary && linesOf(file) < maxPromptBytes / 20)
    .sort((one, other) => rank(one) - rank(other) || linesOf(one) - linesOf(other));
  let [shown, patch] = [ranked.slice(0, maxFilesShown).map(({ path }) => path), ""];
  for (; shown.length > 0; shown = shown.slice(0, Math.floor(shown.length * 0.7))) {
    const bytes = await workspace.patch(range, { paths: shown, maxBytes: maxPromptBytes });
    if (bytes.length === maxPromptBytes) continue;
    patch = bytes.toString();
    break;
  }
  return {
    base: range.from,
    files: files.map(
      (file) => `${file.status} ${file.path} (${file.binary ? "binary" : `+${file.added} -${file.removed}`})`,
    ),
    patch,
    notShown: files.map(({ path }) => path).filter((path) => !shown.includes(path)),
  };
}

export function diffTool(open: () => Promise<{ workspace: Workspace; range: Range }>): ToolDefinition {
  return defineTool({
    name: "diff",
    description: "Gives the change to one file or folder, a page at a time. Pages count from 0.",
    input: z.object({ path: z.string().min(1), page: z.int().min(0).max(1000).optional() }),
    async execute({ path, page = 0 }) {
      const { workspace, range } = await open();
      const patch = await workspace.patch(range, {
        paths: [path],
        maxBytes: (page + 1) * pageBytes + overhangBytes + 1,
      });
      const startOf = (number: number): number => {
        const at = number * pageBytes;
        return number === 0 ? 0 : at + patch.subarray(at, at + overhangBytes).indexOf("\n") + 1;
      };
      const end = startOf(page + 1);
      const text = patch.subarray(startOf(page), end).toString();
      return patch.length > end ? `${text}\n[The next page is ${page + 1}.]` : text || "Nothing changed there.";
    },
  }) as ToolDefinition;
}
