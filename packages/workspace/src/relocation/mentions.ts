// Finds the places at which a command, a variable or a file names the checkout.

import { ancestorsOf, isWithin } from "../paths.js";

export interface Mention {
  start: number;
  end: number;
  /** The real path of the text from `start` to `end`. It is the checkout, or lies in it. */
  folder: string;
  /** `folder` with the rest of the path that follows in the text. */
  path: string;
}

export interface Places {
  checkout: string;
  home: string;
  /** Undefined for a path that does not exist. */
  realPath(path: string): string | undefined;
}

/** A path starts after `-I` or `-L`, or else where no name, variable, pattern or URL's scheme comes before it. */
const START = String.raw`(?:(?<=(?<!\w)-[IL])|(?<![\w.*~})-]|:/|(?:\$\w{1,99}|[})])["']))`;
const HOME = String.raw`~|\$HOME|\$\{HOME\}`;
const REST = /^(?:\/[^\s:;,'"`=|&()<>]*)?/;
const PATH = new RegExp(`${START}(${HOME})?(/[^\\s:;,'"\`=|&()<>/][^\\s:;,'"\`=|&()<>]*)`, "g");

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** In the order of the text. The checkout may be named through a link, or from the home folder. */
export function mentionsIn(text: string, { checkout, home, realPath }: Places): Mention[] {
  const found = new Map<number, Mention>();
  const add = (start: number, length: number, folder: string): void => {
    const end = start + length;
    if (!found.has(start)) found.set(start, { start, end, folder, path: folder + REST.exec(text.slice(end))?.[0] });
  };
  const spelled = (path: string): string => literal(path).replaceAll(" ", "\\\\? ");
  const fromHome = home !== "/" && isWithin(home, checkout) && `(?:${HOME})${spelled(checkout.slice(home.length))}`;
  const plain = new RegExp(`${START}(?:${spelled(checkout)}${fromHome ? `|${fromHome}` : ""})(?![\\w.+@-])`, "g");
  for (const match of text.matchAll(plain)) add(match.index, match[0].length, checkout);
  for (const { index, 1: homeSign = "", 2: path = "" } of text.matchAll(PATH)) {
    for (const part of [...ancestorsOf(path).slice(1), path]) {
      const real = realPath((homeSign && home) + part);
      if (real !== undefined && !isWithin(checkout, real)) continue;
      if (real !== undefined) add(index, homeSign.length + part.length, real);
      break;
    }
  }
  const sorted = [...found.values()].sort((a, b) => a.start - b.start);
  return sorted.filter(({ start }, at) => start >= (sorted[at - 1]?.end ?? 0));
}

/** Puts what `replace` gives in place of each mention. */
export function replaceMentions(
  text: string,
  mentions: readonly Mention[],
  replace: (mention: Mention) => string,
): string {
  const parts = mentions.map((one, at) => text.slice(mentions[at - 1]?.end ?? 0, one.start) + replace(one));
  return parts.join("") + text.slice(mentions.at(-1)?.end ?? 0);
}

/** Quotes a path for the place in a shell script that follows `before`. */
export function quotedAfter(before: string, path: string): string {
  if (/^[\w./@+-]+$/.test(path)) return path;
  const open = /["']/.exec(before.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(["']).*/gs, "$1"))?.[0];
  if (open === '"') return path.replace(/["$`\\]/g, "\\$&");
  const inner = path.replaceAll("'", "'\\''");
  return open ? inner : `'${inner}'`;
}
