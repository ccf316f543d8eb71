import { plain } from "../display/terminal.js";

/**
 * A space of no width, which keeps a host from recognising what it splits. It goes into code too: a squash merge turns a
 * body into a commit message, where no fence protects anything.
 */
const BREAK = "\u200b";

/** Each matches the text after which a break goes. */
const ACTIONS = [
  /@(?=\S)/g,
  /[#!](?=\d)/g,
  /\bGH(?=\\?-\d)/gi,
  /\/(issues|pulls?|discussions)\\?\/(?=\S)/gi,
  /\[(?=\s*((skip|no)[ _-](ci|actions)|(ci|actions)[ _-]skip))/gi,
  /\*\*\*(?=NO_CI)/gi,
  /\b(skip-checks|request-checks|on-behalf-of|[a-z]{1,20}-by)(?=[ \t]*:)/gi,
];

const MARKUP = [
  // HTML, and the entities that could spell any of the above.
  /<(?=[a-z/!?])/gi,
  /&(?=\w+;|#x)/gi,
  // Images, and links whose address is not shown.
  /!(?=\[)/g,
  /\](?=[(:])/g,
  /\[(?=\[)/g,
  // An address that may lead to an issue once it is decoded.
  /(:(?=\/\/)|\bwww(?=\.))(?=\S{0,2000}?(issues|pull|discussions|[%\\]))/gi,
  // Formulas, which can be left open.
  /\$(?=\$)/g,
  /\\(?=\[)/g,
];

const split = (text: string, patterns: RegExp[]) =>
  patterns.reduce((result, pattern) => result.replace(pattern, `$&${BREAK}`), text);

/**
 * For a title or a commit message, which are not Markdown. It mentions nobody, refers to no issue and so closes none,
 * adds no trailer that a host obeys, and skips no CI. Line breaks stay.
 */
export function inertLine(text: string): string {
  return split(plain(text).replaceAll(BREAK, ""), ACTIONS);
}

/** Moves each code fence to the margin, where no list or quote can hold it, and closes one that is left open. */
function withClosedFences(text: string): string {
  let open: string | undefined;
  const lines = text.split("\n").map((line) => {
    const [, fence, info = ""] = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)$/s.exec(line) ?? [];
    if (!fence) return line;
    if (!open) {
      open = fence;
      // These would be drawn, not shown as code.
      return /^\s*(mermaid|math|geojson|topojson|stl)/i.test(info) ? fence : fence + info;
    }
    if (fence.startsWith(open) && /^[ \t]*$/.test(info)) open = undefined;
    return line;
  });
  return [...lines, ...(open ? [open] : [])].join("\n");
}

/**
 * For the text of a model or an issue inside our Markdown. Besides what `inertLine` disarms, it holds no HTML, comment,
 * image or disguised link, and leaves no fence open. Lists, emphasis and code still show as such.
 *
 * Put an empty line after it. To quote or indent it, prefix every one of its lines.
 */
export function inert(text: string): string {
  return withClosedFences(split(inertLine(text), MARKUP)).replace(/^(?=```|~~~)/, "\n");
}

/** As `inert`, on one line, for a cell of a table or the middle of a sentence. */
export function inertCell(text: string): string {
  const line = split(inertLine(text).replace(/\s+/g, " ").trim(), MARKUP);
  return split(line, [/\\(?=\||$)/g, /^[`~](?=[`~]{2})/g]).replaceAll("|", "\\|");
}

const GAP = "\n\n";
const SHORTENED = `${GAP}_Shortened to fit._`;

/** The start of a section, cut at the end of a line or a word where one is near. */
function shorten(section: string, max: number): string {
  for (let room = max - SHORTENED.length; room > 0; ) {
    const start = section.slice(0, room).replace(/\p{Cs}$/u, "");
    const end = [start.lastIndexOf("\n"), start.lastIndexOf(" ")].find((index) => index > room / 2);
    const short = withClosedFences(start.slice(0, end)) + SHORTENED;
    if (short.length <= max) return short;
    room -= Math.min(short.length - max, Math.ceil(room / 2));
  }
  return "";
}

/**
 * Joins sections of Markdown with empty lines, within `max` characters. The longest are shortened first, to an equal
 * length, so a short one such as a marker, a heading or a `<details>` tag stays whole if it is a section of its own.
 */
export function fit(sections: string[], max: number): string {
  const given = sections.filter(Boolean);
  let room = max - GAP.length * (given.length - 1);
  let share = max;
  for (const [index, length] of given
    .map((each) => each.length)
    .sort((a, b) => a - b)
    .entries()) {
    share = Math.floor(room / (given.length - index));
    if (length > share) break;
    room -= length;
  }
  return given
    .map((section) => (section.length > share ? shorten(section, share) : section))
    .filter(Boolean)
    .join(GAP);
}
