import {
  checked,
  contentId,
  type Primer,
  recallBlock,
  resolvePolicy,
  type StoredMemory,
  tagsSchema,
} from "@espalier/memory-core";
import { CommandError } from "../../command-error.js";
import { oneLine, plain, print, printJson, printNote } from "../../display/terminal.js";
import { readText } from "../../input/read-text.js";
import { type MemoryFlags, withMemory, withoutCredentials } from "./session.js";

function describe(memory: StoredMemory | Primer): string {
  const origin =
    "timestamp" in memory ? [memory.timestamp.slice(0, 10), memory.metadata.run && `run ${memory.metadata.run}`] : [];
  const head = [memory.id, ...origin, memory.tags.length > 0 && `tags ${memory.tags.join(", ")}`]
    .filter(Boolean)
    .join("  ");
  return [oneLine(head, 1000), ...plain(memory.text).trimEnd().split("\n")].join("\n  ");
}

function show(items: readonly (StoredMemory | Primer)[], { json }: MemoryFlags, whenEmpty: string): void {
  if (json) printJson(items);
  else if (items.length === 0) printNote(whenEmpty);
  else print(items.map(describe).join("\n\n"));
}

const textFrom = async (given: string): Promise<string> => (given === "-" ? (await readText("-")).text : given);

export function banks(flags: MemoryFlags): Promise<number> {
  return withMemory(flags, async ({ store }) => {
    const names = await store.banks();
    if (flags.json) printJson(names);
    else if (names.length === 0) printNote("No bank holds anything.");
    else print(names.map((name) => oneLine(name)).join("\n"));
  });
}

export function list(flags: MemoryFlags & { history?: string }): Promise<number> {
  return withMemory(flags, async ({ store, bank }) => {
    if (flags.history === undefined)
      return show(await store.list({ bank: bank() }), flags, `The bank ${bank()} has no memories.`);
    if (!store.history) throw new CommandError("This store keeps no history of corrections.");
    show(await store.history({ bank: bank(), id: flags.history }), flags, `${flags.history} has not been corrected.`);
  });
}

export function recall(query: string, flags: MemoryFlags & { maxTokens?: number; block?: boolean }): Promise<number> {
  return withMemory(flags, async ({ store, policy, bank }) => {
    const own = { bank: flags.bank ?? (policy ? undefined : bank()), tags: flags.tag, maxTokens: flags.maxTokens };
    const config = resolvePolicy(own, { inherited: policy, place: "The command" });
    if (!config) return;
    if (!flags.block) {
      const { banks: names, tags, maxTokens, budget } = config;
      const found = await Promise.all(
        names.map((name) => store.recall({ bank: name, query, tags, maxTokens, budget })),
      );
      return show(
        found.flat(),
        flags,
        `Nothing relevant is visible ${tags.length > 0 ? `to the tags ${tags.join(", ")}` : "without tags"}.`,
      );
    }
    const recalled = await recallBlock({ store, config, query, deadlineMs: store.recallTimeoutMs });
    for (const problem of recalled.problems) printNote(problem);
    if (flags.json) printJson(recalled);
    else print(plain(recalled.block));
  });
}

export function add(given: string, flags: MemoryFlags & { id?: string }): Promise<number> {
  return withMemory({ ...flags, writes: true }, async ({ store, bank }) => {
    const [text, tags] = [await textFrom(given), checked(tagsSchema, flags.tag ?? [], "--tag")];
    const { id = contentId("note", { text, tags }) } = flags;
    // A correction must not make a tagged memory public just because --tag was not repeated.
    const old =
      flags.id === undefined || flags.tag
        ? undefined
        : (await store.list({ bank: bank() })).find((memory) => memory.id === id);
    await store.retain(
      withoutCredentials([
        { bank: bank(), id, text, tags: old?.tags ?? tags, metadata: { kind: "note", role: "user" } },
      ]),
    );
    print(oneLine(id, 1000));
  });
}

export function forget(id: string, flags: MemoryFlags & { primer?: boolean }): Promise<number> {
  return withMemory(flags, async ({ store, bank, forget }) => {
    const target = { bank: bank(), id };
    const found = await (flags.primer ? store.forgetPrimer(target) : forget(target));
    if (!found)
      throw new CommandError(`The bank ${target.bank} has no ${flags.primer ? "primer" : "memory"} ${id}.`, 1);
    print(`Forgot ${oneLine(id, 1000)}.`);
  });
}

export function primer(id: string | undefined, given: string | undefined, flags: MemoryFlags): Promise<number> {
  return withMemory({ ...flags, writes: given !== undefined }, async ({ store, bank }) => {
    const found = (await store.listPrimers({ bank: bank() })).filter((one) => id === undefined || one.id === id);
    if (id === undefined || given === undefined) {
      if (flags.tag) throw new CommandError("--tag goes with the text of a primer.");
      if (id !== undefined && found.length === 0) throw new CommandError(`The bank ${bank()} has no primer ${id}.`, 1);
      return show(found, flags, `The bank ${bank()} has no primers.`);
    }
    const tags = flags.tag ?? found[0]?.tags;
    for (const clean of withoutCredentials([{ bank: bank(), id, text: await textFrom(given), tags }]))
      await store.putPrimer(clean);
    print(`Saved the primer ${oneLine(id, 1000)}.`);
  });
}
