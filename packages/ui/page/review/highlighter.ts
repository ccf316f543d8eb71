// A worker that colours hunks. A long or awkward file thus never holds up the page.

import { common, createLowlight } from "lowlight";
import { type ChangeData, getChangeKey, type HunkData, markEdits, type TokenNode, tokenize } from "react-diff-view";
import { stretchesOf } from "./diff-files.js";

export interface Question {
  id: number;
  path: string;
  hunk: HunkData;
}

export interface Answer {
  id: number;
  /** The tokens of each line by its key, as JSON. Text is far cheaper to hand over, and few lines are ever drawn. */
  lines: Record<string, string>;
}

/** Longer lines are generated, and nobody reads their colours. */
const longestLine = 1000;

const lowlight = createLowlight(common);
lowlight.registerAlias({ xml: ["vue", "svelte", "htm"], python: ["pyi"], ruby: ["gemfile", "rakefile"] });
const refractor = { highlight: (text: string, language: string) => lowlight.highlight(language, text).children };

/** The tokenizer pads each side up to its first line, so the lines are numbered from 1. */
function renumbered({ changes, oldStart, newStart }: HunkData): ChangeData[] {
  const [old, now] = [Math.max(oldStart - 1, 0), Math.max(newStart - 1, 0)];
  return changes.map((change) =>
    change.type === "normal"
      ? { ...change, oldLineNumber: change.oldLineNumber - old, newLineNumber: change.newLineNumber - now }
      : { ...change, lineNumber: change.lineNumber - (change.type === "delete" ? old : now) },
  );
}

function colour({ path, hunk }: Question): Answer["lines"] {
  const changes = renumbered(hunk).map((change) =>
    change.content.length > longestLine ? { ...change, content: "" } : change,
  );
  const language = /[^./]*$/.exec(path)?.[0].toLowerCase() ?? "";
  // Words are marked only where each removed line has one that replaces it.
  const pairs = stretchesOf(changes).flatMap(({ delete: removed, insert: added }) =>
    removed.length === added.length ? removed.map((one, at) => ({ ...hunk, changes: [one, added[at] ?? one] })) : [],
  );
  const enhancers = [markEdits(pairs, { type: "line" })];
  const tokens = tokenize(
    [{ ...hunk, changes }],
    lowlight.registered(language) ? { enhancers, highlight: true, refractor, language } : { enhancers },
  );
  const tokensOf = (change: ChangeData): TokenNode[] | undefined =>
    change.type === "normal"
      ? tokens.new[change.newLineNumber - 1]
      : tokens[change.type === "delete" ? "old" : "new"][change.lineNumber - 1];
  return Object.fromEntries(
    changes.flatMap((change, at) => {
      const found = change.content && tokensOf(change);
      return found ? [[getChangeKey(hunk.changes[at] as ChangeData), JSON.stringify(found)]] : [];
    }),
  );
}

addEventListener("message", ({ data }: MessageEvent<Question>) => {
  postMessage({ id: data.id, lines: colour(data) } satisfies Answer);
});
