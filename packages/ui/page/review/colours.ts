// Asks the highlighter for the colours of the lines that are drawn. Until it answers, and if it cannot, they are plain.

import { startTransition, useEffect, useMemo, useState } from "react";
import { getChangeKey, type HunkData, type HunkTokens } from "react-diff-view";
import { requireOwnServer } from "../own-server.js";
import type { Block } from "./diff-files.js";
import type { Answer, Question } from "./highlighter.js";

const answers = new WeakMap<HunkData, Promise<Answer["lines"]>>();
const waiting = new Map<number, (lines: Answer["lines"]) => void>();
let worker: Promise<Worker> | undefined;
let asked = 0;

async function startWorker(): Promise<Worker> {
  // Its address holds the token, and its script runs as the page's own.
  await requireOwnServer();
  const started = new Worker("highlighter.js", { type: "module" });
  started.addEventListener("message", ({ data }: MessageEvent<Answer>) => {
    waiting.get(data.id)?.(data.lines);
    waiting.delete(data.id);
  });
  return started;
}

async function ask(path: string, hunk: HunkData): Promise<Answer["lines"]> {
  worker ??= startWorker();
  const id = asked++;
  try {
    (await worker).postMessage({ id, path, hunk } satisfies Question);
  } catch {
    worker = undefined;
    return {};
  }
  return new Promise((resolve) => waiting.set(id, resolve));
}

export function useColours(path: string, { hunk, changes }: Block): HunkTokens | undefined {
  const [lines, setLines] = useState<Answer["lines"]>();
  useEffect(() => {
    const answer = answers.get(hunk) ?? ask(path, hunk);
    answers.set(hunk, answer);
    void answer.then((found) => startTransition(() => setLines(found)));
  }, [path, hunk]);
  return useMemo(() => {
    if (!lines) return undefined;
    const tokens: HunkTokens = { old: [], new: [] };
    for (const change of changes) {
      const found = JSON.parse(lines[getChangeKey(change)] ?? "null");
      if (change.type !== "normal") tokens[change.type === "delete" ? "old" : "new"][change.lineNumber - 1] = found;
      else tokens.old[change.oldLineNumber - 1] = tokens.new[change.newLineNumber - 1] = found;
    }
    return tokens;
  }, [lines, changes]);
}
