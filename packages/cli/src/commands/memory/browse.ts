import {
  changedFilesOf,
  checked,
  checkRecords,
  isTally,
  type MemoryStore,
  type Primer,
  recallBlock,
  resolvePolicy,
  type StoredMemory,
  shortIdOf,
  tagsSchema,
  unlistLesson,
} from "@espalier/memory-core";
import { recordId } from "@espalier/memory-core/internal";
import { projectRoot, readFolder } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../../command-error.js";
import { oneLine, plain, print, printJson, printNote } from "../../display/terminal.js";
import { readText } from "../../input/read-text.js";
import { type MemoryFlags, withMemory, withoutCredentials } from "./session.js";

function describe(memory: StoredMemory | Primer): string {
  const { run, outcome, replaces } = "metadata" in memory ? memory.metadata : ({} as StoredMemory["metadata"]);
  const day = "timestamp" in memory && memory.timestamp.slice(0, 10);
  const origin = [day, run && `run ${run}`, outcome, replaces && `replaces ${replaces}`];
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

/** By its whole id, or by the short one that a block shows. */
async function findMemory(
  store: MemoryStore,
  { bank, id }: { bank: string; id: string },
): Promise<StoredMemory | undefined> {
  const all = await store.list({ bank });
  return all.find((memory) => memory.id === id.normalize()) ?? all.find((memory) => shortIdOf(memory) === id);
}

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
    if (flags.history === undefined) {
      const memories = (await store.list({ bank: bank() })).filter((memory) => !isTally(memory));
      return show(memories, flags, `The bank ${bank()} has no memories.`);
    }
    if (!store.history) throw new CommandError("This store keeps no history of corrections.");
    show(await store.history({ bank: bank(), id: flags.history }), flags, `${flags.history} has not been corrected.`);
  });
}

export function recall(query: string, flags: MemoryFlags & { maxTokens?: number; block?: boolean }): Promise<number> {
  return withMemory(flags, async ({ store, policy }) => {
    const own = { bank: flags.bank, tags: flags.tag, maxTokens: flags.maxTokens };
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
    const recalled = await recallBlock({
      store,
      config,
      query,
      deadlineMs: store.recallTimeoutMs,
      changedFiles: (memories) => changedFilesOf(memories, readFolder(projectRoot(process.cwd()))),
    });
    for (const problem of recalled.problems) printNote(problem);
    if (flags.json) printJson(recalled);
    else print(plain(recalled.block));
  });
}

export function add(given: string, flags: MemoryFlags & { id?: string; replaces?: string }): Promise<number> {
  return withMemory({ ...flags, writes: true }, async ({ store, bank }) => {
    const text = await textFrom(given);
    const { replaces, id: named } = flags;
    const oldId = replaces ?? (flags.tag ? undefined : named);
    const old = oldId === undefined ? undefined : await findMemory(store, { bank: bank(), id: oldId });
    if (replaces !== undefined && !old)
      throw new CommandError(
        `The bank ${bank()} has no memory ${oneLine(replaces)}. "espalier memory list" shows the ids.`,
        1,
      );
    // A correction must not make a tagged memory public just because --tag was not repeated.
    const tags = checked(tagsSchema, flags.tag ?? old?.tags ?? [], "--tag");
    const correction = replaces !== undefined && old ? { replaces: old.id } : undefined;
    const id = named ?? recordId("note", { text, tags, ...correction });
    const records = withoutCredentials([
      { bank: bank(), id, text, tags, metadata: { kind: "note", role: "user", ...correction } },
    ]);
    checkRecords(records);
    await unlistLesson(store, { bank: bank(), id });
    await store.retain(records);
    print(oneLine(id, 1000));
  });
}

export function forget(id: string, flags: MemoryFlags & { primer?: boolean }): Promise<number> {
  return withMemory(flags, async ({ store, bank, forget }) => {
    const target = { bank: bank(), id };
    const byShortId = async (): Promise<boolean> => {
      const memory = await findMemory(store, target);
      return memory !== undefined && forget({ ...target, id: memory.id });
    };
    const found = flags.primer ? await store.forgetPrimer(target) : (await forget(target)) || (await byShortId());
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
