// Short titles for long requests, such that different requests read differently.

const [headLength, excerptLength, lead, mostExcerpts] = [110, 60, 20, 3];

/** Ends at a space if one is near, and never within a character. */
function piece(text: string, from: number, length: number): string {
  if (text.length <= from + length) return text.slice(from);
  const space = text.lastIndexOf(" ", from + length);
  const end = space > from + length - 15 ? space : from + length;
  return `${text.slice(from, end).replace(/[\ud800-\udbff]$/, "")}…`;
}

function sharedLength([first = "", ...others]: readonly string[]): number {
  let length = 0;
  while (length < first.length && others.every((other) => other[length] === first[length])) length++;
  return length;
}

/** The words around a place in a text. */
function excerpt(text: string, at: number): string {
  const space = text.indexOf(" ", at - lead);
  const from = space !== -1 && space < at ? space + 1 : Math.max(0, at - lead);
  return piece(text, from, excerptLength).replace(/^[\udc00-\udfff]/, "");
}

function byPart(texts: readonly string[], partOf: (text: string) => string): Map<string, string[]> {
  const alike = new Map<string, string[]>();
  for (const text of texts) {
    const part = partOf(text);
    if (!alike.get(part)?.push(text)) alike.set(part, [text]);
  }
  return alike;
}

const inOneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

/** The first line, unless that is too long or is a single word. */
function headOf(request: string, text: string): string {
  const line = inOneLine(request.trim().split("\n", 1)[0] ?? "");
  return line !== text && line.includes(" ") && line.length <= headLength ? `${line} …` : piece(text, 0, headLength);
}

/** One title for each request, in order. Those that begin alike go on with the words at which they differ. */
export function titlesOf(requests: readonly string[]): string[] {
  const texts = requests.map(inOneLine);
  const heads = new Map(texts.map((text, index) => [text, headOf(requests[index] ?? "", text)]));
  const titles = new Map<string, string>();
  function name(alike: readonly string[], head: string, excerpts: readonly string[]): void {
    const [only = ""] = alike;
    if (alike.length === 1) titles.set(only, [head, ...excerpts.slice(-mostExcerpts)].join(" "));
    else {
      const at = sharedLength(alike);
      for (const [part, rest] of byPart(alike, (text) => excerpt(text, at))) name(rest, head, [...excerpts, part]);
    }
  }
  for (const [head, alike] of byPart([...heads.keys()], (text) => heads.get(text) ?? "")) name(alike, head, []);
  return texts.map((text) => titles.get(text) ?? text);
}
