// Reads the settings files of projects. A file that cannot be parsed gives undefined.

export type Table = Record<string, unknown>;

/** Parsing stops at this many characters, so that a generated file cannot hold up a run. */
export const maxParsedLength = 2 ** 20;

/** The text without a byte order mark, and with `\n` for each line break. */
export const normalized = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

/** The table that the keys lead to, or an empty one. */
export function tableAt(root: unknown, ...keys: string[]): Table {
  const value = keys.reduce((at, key) => Object(at)[key], root);
  return typeof value === "object" && value !== null ? (value as Table) : {};
}

export function parseJson(text: string | null): Table | undefined {
  try {
    return tableAt(JSON.parse(normalized(text ?? "{}")));
  } catch {
    return undefined;
  }
}

export async function parseToml(text: string | null): Promise<Table | undefined> {
  if (text && text.length > maxParsedLength) return undefined;
  const { parse } = await import("smol-toml");
  try {
    return parse(normalized(text ?? ""));
  } catch {
    return undefined;
  }
}

/** The lines of each section of an INI file, without comments and blank lines. */
export function parseIni(text: string | null): Record<string, string[]> {
  const sections = new Map<string, string[]>();
  let lines: string[] = [];
  for (const line of normalized(text ?? "").split("\n")) {
    const name = /^\[([^\]]+)\]/.exec(line)?.[1];
    if (name) {
      lines = sections.get(name) ?? [];
      sections.set(name, lines);
    } else if (/^[^#;]/.test(line.trim())) lines.push(line.trim());
  }
  return Object.fromEntries(sections);
}
