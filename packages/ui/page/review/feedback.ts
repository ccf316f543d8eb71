// A person's comments, and the one text that a revision is given.

import { startOf } from "../model/format.js";

export interface LineComment {
  /** From the run's folder. */
  path: string;
  /** The diff's key for the line. */
  key: string;
  line: number;
  removed: boolean;
  /** The line as it was when the comment was written. */
  code: string;
  /** Empty until it is first saved. */
  text: string;
  /** What its open editor holds. */
  draft?: string;
}

export interface Comments {
  general: string;
  lines: LineComment[];
}

const mostCode = 500;

/** What is being typed counts too, so that nothing is lost for want of a click. */
export const wordsOf = ({ text, draft }: LineComment): string => (draft ?? text).trim();

export const placeOf = ({ path, line, removed }: Pick<LineComment, "path" | "line" | "removed">): string =>
  `${path}, ${removed ? "removed line" : "line"} ${line}`;

/** Those that say something, in the order of the diff. */
export function written(lines: readonly LineComment[]): LineComment[] {
  return lines.filter(wordsOf).sort((one, other) => one.path.localeCompare(other.path) || one.line - other.line);
}

export function feedbackOf({ general, lines }: Comments): string {
  const onLines = written(lines).map((comment) => {
    const { code, removed } = comment;
    const quoted = startOf(code, mostCode);
    return `${placeOf(comment)}${removed ? " of the old file" : ""}:\n> ${quoted}\n${wordsOf(comment)}`;
  });
  return [general.trim(), ...onLines].filter(Boolean).join("\n\n");
}
