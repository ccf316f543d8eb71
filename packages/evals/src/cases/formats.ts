// Each format gives rows of plain values, and the line on which each begins.

import { messageOf } from "@espalier/trellis-runtime/internal";
import { parse as parseCsv } from "csv-parse/sync";
import { isMap, isPair, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import { firstRepeat } from "../common.js";

export interface Row {
  line: number;
  value: unknown;
}

function fromJsonLines(text: string): Row[] {
  if (text.trimStart().startsWith("[")) return fromYaml(text);
  return text.split("\n").flatMap((source, index) => {
    if (source.trim() === "") return [];
    try {
      return { line: index + 1, value: JSON.parse(source.trim()) };
    } catch (error) {
      throw new Error(`line ${index + 1} is not JSON (${messageOf(error)}). Put one whole case on each line.`);
    }
  });
}

function likelyFix(yaml: string): string {
  if (/^ *\t/m.test(yaml)) return "Indent with spaces, not tabs.";
  if (/[:-]\u00a0|^ *\u00a0/m.test(yaml)) return "Replace the no-break spaces with plain ones.";
  return 'Check the indentation, and quote a text that has ": " or begins with a symbol.';
}

function fromYaml(text: string): Row[] {
  const lineCounter = new LineCounter();
  return parseAllDocuments(text, { lineCounter, merge: true }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${error.message.split(":\n")[0]}. ${likelyFix(text)}`);
    // A revision such as 012e345, or the check "true", is text.
    visit(document, {
      Scalar(_key, node, path) {
        const [, end = 0] = node.range ?? [];
        const cutOff = node.type === "PLAIN" && /^[ \t]+(#[^\s#].*)/.exec(text.slice(end, end + 200))?.[1];
        if (cutOff) {
          const { line } = lineCounter.linePos(end);
          throw new Error(
            `on line ${line}, YAML would drop "${cutOff}" as a comment. Quote the text, or put a space after the #.`,
          );
        }
        const inMeta = path.some((step) => isPair(step) && String(step.key) === "meta");
        if (!inMeta && ["number", "boolean"].includes(typeof node.value)) node.value = node.source;
      },
    });
    const { contents } = document;
    const list = isMap(contents) && contents.has("cases") ? contents.get("cases") : contents;
    if (list !== contents && isMap(contents) && contents.items.length > 1)
      throw new Error('it has other keys beside "cases". What the cases share belongs in the experiment file.');
    const whole = document.toJS();
    const values = [(list === contents ? whole : whole.cases) ?? []].flat();
    const nodes = isSeq(list) ? list.items : [list];
    return values.map((value, index) => ({
      value,
      line: lineCounter.linePos(Object(nodes[index]).range?.[0] ?? 0).line,
    }));
  });
}

/** Columns that are plainly for people go to `meta`. Any other unknown one may be a misnamed field, and is refused. */
function columnName(cell: string): string {
  const name = cell.trim().replace(/^[^.]*/, (head) => head.toLowerCase());
  return /^(notes?|remarks?|comments?|title|owner|category|difficulty)$/.test(name) ? `meta.${name}` : name;
}

/** The header is the first line that has a column named prompt. It also tells the delimiter. */
function findHeader(lines: readonly string[]): { skipped: number; delimiter: string } {
  for (const [skipped, line] of lines.entries()) {
    const delimiter = [",", ";", "\t", "|"].find((candidate) =>
      line.split(candidate).some((cell) => /^\s*"?\s*prompt\s*"?\s*$/i.test(cell)),
    );
    if (delimiter) return { skipped, delimiter };
  }
  throw new Error('no row names a "prompt" column. Begin with a header, such as: id,prompt,revision,checks');
}

function fromCsv(text: string): Row[] {
  const lines = text.split("\n");
  const { skipped, delimiter } = findHeader(lines);
  const parse = (): unknown => {
    try {
      const options = { delimiter, trim: true, info: true, relax_column_count: true, skip_empty_lines: true };
      return parseCsv("\n".repeat(skipped) + lines.slice(skipped).join("\n"), options);
    } catch (error) {
      throw new Error(`${messageOf(error)}. Put a cell that has a " in quotes, and double the " inside it.`);
    }
  };
  const [header, ...records] = parse() as { record: string[]; info: { lines: number } }[];
  const columns = header?.record.map(columnName) ?? [];
  const twice = firstRepeat(columns.filter(Boolean));
  if (twice) throw new Error(`two columns are named "${twice}". Keep one. Several checks go in one cell, one a line.`);
  const width = columns.findLastIndex(Boolean) + 1;
  return records.flatMap(({ record, info }) => {
    const line = info.lines - record.join("").split("\n").length + 1;
    const filled = [...record.entries()].filter(([, cell]) => cell.trim() !== "");
    if (filled.length === 0 || record.every((cell, index) => columnName(cell) === columns[index])) return [];
    if (record.length < width || filled.some(([index]) => !columns[index])) {
      throw new Error(
        `the cells of line ${line} do not match the header's ${width} columns. Give each column a name and a cell, and quote a cell that has a ${JSON.stringify(delimiter)}.`,
      );
    }
    const cells = filled.map(([index, cell]): [string, string] => [columns[index] ?? "", cell]);
    const meta = cells.flatMap(([name, cell]) => (name.startsWith("meta.") ? [[name.slice(5), cell]] : []));
    const value: Record<string, unknown> = Object.fromEntries(cells.filter(([name]) => !name.startsWith("meta.")));
    if (typeof value.checks === "string") value.checks = checksIn(value.checks, line);
    return { line, value: meta.length > 0 ? { ...value, meta: Object.fromEntries(meta) } : value };
  });
}

function checksIn(cell: string, line: number): unknown {
  if (!/^\s*\[("|'|\s*\{\s*"|\s*\]\s*$|\s*"[^"]*"\s*(,|\]\s*$))/.test(cell))
    return cell.split("\n").filter((check) => check.trim());
  try {
    return JSON.parse(cell);
  } catch {
    throw new Error(
      `the checks on line ${line} are not a JSON array. Write one, or put each check on a line of the cell.`,
    );
  }
}

/** By file extension. The text has "\n" line endings. Each throws an error that says what to mend. */
export const formats: Record<string, (text: string) => Row[]> = {
  ".jsonl": fromJsonLines,
  ".ndjson": fromJsonLines,
  ".json": fromYaml,
  ".yaml": fromYaml,
  ".yml": fromYaml,
  ".csv": fromCsv,
  ".tsv": fromCsv,
};
