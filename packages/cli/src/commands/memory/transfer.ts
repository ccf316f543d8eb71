import { type CheckedRecord, checked, contentId, type Primer, primerSchema, recordSchema } from "@espalier/memory-core";
import { inIsoSpelling } from "@espalier/memory-core/internal";
import { count } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../../command-error.js";
import { oneLine, print, printJson } from "../../display/terminal.js";
import { parseJson } from "../../input/json.js";
import { readText, type Source } from "../../input/read-text.js";
import { distinctBank, plainBank } from "../../project/memory-policy.js";
import { type MemoryFlags, withMemory, withoutCredentials } from "./session.js";

export function exportBank(flags: MemoryFlags): Promise<number> {
  return withMemory(flags, async ({ store, bank }) => {
    const [primers, memories] = [await store.listPrimers({ bank: bank() }), await store.list({ bank: bank() })];
    if (primers.length + memories.length === 0)
      throw new CommandError(`The bank ${bank()} holds nothing. "espalier memory banks" lists those that do.`, 1);
    // One order of fields, whatever the store, so that two exports can be compared.
    const lines = [
      ...primers.map(({ bank: from, id, text, tags }) => ({ type: "primer", bank: from, id, text, tags })),
      ...memories.map(({ bank: from, id, text, tags, metadata, timestamp }) => ({
        bank: from,
        id,
        text,
        tags,
        metadata,
        timestamp,
      })),
    ];
    for (const line of lines) printJson(line, { indent: 0 });
  });
}

type Line = ({ type: "primer" } & Primer) | ({ type: "memory" } & CheckedRecord);

/** `bankFor` picks the bank, given the line's own. A null stands for an absent field. */
function readLine(value: unknown, { place, bankFor }: { place: string; bankFor(own: unknown): unknown }): Line {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new CommandError(`${place} is not an object. Give one a line, such as {"text": "..."}.`);
  }
  const { type = "memory", ...given } = Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
  const fields = { ...given, bank: bankFor(given.bank) };
  if (typeof given.timestamp === "string") Object.assign(fields, { timestamp: inIsoSpelling(given.timestamp) });
  if (type === "primer") return { type, ...checked(primerSchema, fields, place) };
  if (type !== "memory") throw new CommandError(`${place} has a type that is neither "memory" nor "primer".`);
  const record = checked(recordSchema, { id: "pending", ...fields }, place);
  return { type, ...record, id: given.id === undefined ? contentId("note", record) : record.id };
}

/** Every line of a JSON Lines file, checked. It throws at the first bad one. */
function readLines({ name, text }: Source, bankFor: (own: unknown) => unknown): Line[] {
  const lines = new Map<string, { line: Line; number: number }>();
  for (const [index, raw] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*(\/\/.*)?$/.test(raw)) continue;
    const number = index + 1;
    if (/^\s*[[{]\s*$/.test(raw))
      throw new CommandError(
        `${name}, line ${number}: this is JSON spread over lines. Give one object a line, as jq -c does.`,
      );
    const line = readLine(parseJson({ name, text: raw }, { firstLine: number }), {
      place: `${name}, line ${number},`,
      bankFor,
    });
    const key = JSON.stringify([line.type, line.bank, line.id]);
    const earlier = lines.get(key);
    if (earlier && JSON.stringify(earlier.line) !== JSON.stringify(line)) {
      throw new CommandError(
        `${name}, lines ${earlier.number} and ${number}, give the id "${line.id}" different contents. Keep one.`,
      );
    }
    lines.set(key, earlier ?? { line, number });
  }
  if (lines.size === 0) throw new CommandError(`${name} holds no memories.`);
  return [...lines.values()].map(({ line }) => line);
}

export function importBank(file: string, flags: MemoryFlags): Promise<number> {
  return withMemory({ ...flags, writes: true }, async ({ store, bank, isDefault }) => {
    // The project's own bank has another name in another kind of store.
    const meansOurs: unknown[] = [undefined, ...(isDefault ? [plainBank, await distinctBank(process.cwd())] : [])];
    const lines = withoutCredentials(
      readLines(await readText(file), (own) => (flags.bank === undefined && !meansOurs.includes(own) ? own : bank())),
    );
    const memories = lines.flatMap(({ type, ...record }) => (type === "memory" ? record : []));
    const primers = lines.flatMap(({ type, ...primer }) => (type === "primer" ? primer : []));
    try {
      await store.retain(memories);
      for (const primer of primers) await store.putPrimer(primer);
    } catch (error) {
      throw new CommandError(
        `${(error as Error).message}\nRun the import again to finish it. What has arrived will not be doubled.`,
        1,
      );
    }
    const banks = [...new Set(lines.map((line) => line.bank))].join(", ");
    print(
      `Imported ${count(memories.length, "memory", "memories")} and ${count(primers.length, "primer")} into ${oneLine(banks)}.`,
    );
  });
}
