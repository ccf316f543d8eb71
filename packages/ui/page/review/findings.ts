// Finds the file and the line that a reviewer's finding is about. A finding is free text.

import { getChangeKey } from "react-diff-view";
import { type DiffFile, lineOf } from "./diff-files.js";

export interface Finding {
  text: string;
  /** Absent unless it names a changed file. */
  file?: DiffFile;
  /** The key of a line that the diff shows. Absent if it names none. */
  line?: string;
}

interface Mention {
  file: DiffFile;
  /** Where the file's name ends in the text. */
  end: number;
  /** It gives the whole path, and not only its end. */
  whole: boolean;
  lines?: [first: number, last: number];
}

const numbers = String.raw`(\d+)(?:\s?[-–]\s?L?(\d+))?`;
const linesAfter = new RegExp(String.raw`^[\x60'"*]*(?::|#L|\(|[,:]? \(?(?:(?:at|on) )?(?:lines? |L))${numbers}`, "i");
const linesBefore = new RegExp(String.raw`\blines? ${numbers} (?:of|in) [\x60'"*]*$`, "i");

function* mentionsOf(text: string, file: DiffFile): Generator<Mention> {
  const name = file.path.slice(file.path.lastIndexOf("/") + 1);
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    const end = at + name.length;
    const [upTo, after] = [text.slice(0, end), text.slice(end)];
    if (/^(?:[\w/-]|\.\w)/.test(after)) continue;
    const path = [file.path, file.localPath].find((known) => upTo.endsWith(known)) ?? name;
    const lead = /[\w./@+-]*$/.exec(upTo.slice(0, -path.length).slice(-300))?.[0] ?? "";
    const whole = path === file.path || path === file.localPath;
    const fits = whole ? /^(?:[ab.]\/|\/(?:.*\/)?)?$/.test(lead) : `/${file.path}`.endsWith(`/${lead}${name}`);
    if (!fits) continue;
    const [, first, last = first] =
      linesAfter.exec(after) ?? linesBefore.exec(upTo.slice(0, -path.length - lead.length)) ?? [];
    yield { file, end, whole, lines: first ? [Number(first), Number(last)] : undefined };
  }
}

/** The last of those lines that the diff shows, so that the finding stands below all that it is about. */
function lineIn({ file, lines }: Mention): string | undefined {
  if (!lines) return undefined;
  const shown = file.hunks.flatMap(({ changes }) => changes);
  const change = shown.findLast(
    (one) => (one.type !== "delete" || file.type === "delete") && lineOf(one) >= lines[0] && lineOf(one) <= lines[1],
  );
  return change && getChangeKey(change);
}

/** A name that could mean several files places nothing. */
export function placeFinding(text: string, files: readonly DiffFile[]): Finding {
  const all = files.flatMap((file) => [...mentionsOf(text, file)]);
  const isSure = ({ whole, end, file }: Mention): boolean =>
    whole || all.every((other) => other.end !== end || other.file.path === file.path);
  const places = all
    .filter(isSure)
    .sort((one, other) => one.end - other.end)
    .map((mention) => ({ file: mention.file, line: lineIn(mention) }));
  return { text, ...(places.find(({ line }) => line) ?? places[0]) };
}
