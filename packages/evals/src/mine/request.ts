// What a commit's message is worth as a request.

import { squeezed } from "../common.js";

const TRAILER =
  /^(([\w-]+-by|change-id|reviewed-on|git-svn-id|differential revision|piperorigin-revid): .*|\(cherry picked from commit \w+\))$/gim;

/** The message without the lines that name people or other copies of the commit. */
export const requestIn = (message: string): string => message.replace(/\r\n?/g, "\n").replace(TRAILER, "").trim();

const EMPTY_WORD =
  /^(fix(e[sd])?|close[sd]?|resolve[sd]?|add(ed)?|update[sd]?|issues?|bugs?|tests?|a|the|for|and|pr|gh)$/i;

/** Whether it has two words that say what to do. An issue's number says nothing to an agent that cannot open it. */
export function saysEnough(request: string): boolean {
  const text = request.slice(0, 5000).replace(/https?:\/\/\S+|(#|issue ?)\d+/gi, " ");
  const words = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)].map(({ segment }) => segment);
  return words.filter((word) => /\p{L}/u.test(word) && !EMPTY_WORD.test(word)).length >= 2;
}

const isComment = (line: string): boolean => /^(\/\/|\/\*|\*|#\s|--\s|""")/.test(line);
const looksLikeCode = (text: string): boolean => /[=<>+*/%&|!?]|\w[([][^)\]]/.test(text);

/** The lines of code that a unified diff adds, or removes. */
function linesOf(patch: string, sign: "+" | "-"): string[] {
  const lines = patch.split("\n").filter((line) => line.startsWith(sign) && !/^(\+\+\+|---) /.test(line));
  return lines.map((line) => line.slice(1).trim()).filter((line) => line !== "" && !isComment(line));
}

const PIECE = "(`[^`\\n]+`|[^\\s`]+)";
const SWAPS = [
  `(?<now>${PIECE}),? (?:instead of|rather than|in place of|not) (?<old>${PIECE})`,
  `\\b(?:replac|chang|switch|swap)\\w* (?:\\S+ ){0,4}?(?<old>${PIECE}) (?:with|by|to|for) (?<now>${PIECE})`,
  `(?<old>${PIECE}) (?:->|=>|→) (?<now>${PIECE})`,
].map((pattern) => new RegExp(pattern, "gi"));

/** How the request tells the change to the code rather than the fault, if it does. `patch` is that change. */
export function howItGivesAway(request: string, patch: string): string | undefined {
  const [added, removed] = [linesOf(patch, "+"), linesOf(patch, "-")];
  const text = request.slice(0, 5000);
  const [said, before, after] = [squeezed(request), removed.map(squeezed).join("\n"), added.map(squeezed).join("\n")];
  const isIn = (code: string, piece: string): boolean => {
    const bare = squeezed(piece).replace(/^[`'"]+|(\(\))?[`'"]*[.,;:]?$/g, "");
    return /^\w+$/.test(bare) ? code.split(/\W+/).includes(bare) : bare !== "" && squeezed(code).includes(bare);
  };
  const [old, now] = [removed.join("\n"), added.join("\n")];

  const line = added.find((one) => {
    const code = squeezed(one).replace(/[;{:,]$/, "");
    return code.length >= 12 && looksLikeCode(code) && said.includes(code) && !before.includes(code);
  });
  if (line) return `It quotes a line of the fix: ${line}`;
  const quoted = [...text.matchAll(/`([^`\n]{6,})`/g)].map(([, code = ""]) => code);
  const part = quoted.find(
    (code) => looksLikeCode(code) && after.includes(squeezed(code)) && !before.includes(squeezed(code)),
  );
  if (part) return `It quotes a part of the fix: ${part}`;
  const swap = SWAPS.flatMap((pattern) => [...text.matchAll(pattern)]).find(
    ({ groups: { old: from = "", now: to = "" } = {} }) => isIn(old, from) && isIn(now, to) && !isIn(old, to),
  );
  if (swap) return `It names the edit: ${swap[0]}`;
  return /^This reverts commit \w+/m.test(request) ? "It names a commit to revert." : undefined;
}
