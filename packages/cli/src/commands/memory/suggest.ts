import { checked, suggestLessons, tagsSchema } from "@espalier/memory-core";
import { conventionNames, projectRoot, readFolder } from "@espalier/trellis-runtime/internal";
import { oneLine, print, printJson, printNote } from "../../display/terminal.js";
import { type MemoryFlags, withMemory } from "./session.js";

export function suggest({ limit = 10, ...flags }: MemoryFlags & { limit?: number }): Promise<number> {
  return withMemory(flags, async ({ store, policy, bank }) => {
    const read = readFolder(projectRoot(process.cwd()));
    const all = await suggestLessons(await store.list({ bank: bank() }), {
      tags: checked(tagsSchema, flags.tag ?? policy.tags, "--tag"),
      conventions: [...(await read(conventionNames)).values()],
      read,
    });
    const best = all.slice(0, limit);
    if (flags.json) return printJson(best);
    if (best.length === 0) return printNote("No lesson has held in a proven run, beyond what AGENTS.md says already.");
    const runs = best.map(({ held }) => held).join(", ");
    printNote(`Agents wrote these, so read them before you add them to AGENTS.md. Runs in which each held: ${runs}.`);
    print(best.map(({ text }) => `- ${oneLine(text, 2000)}`).join("\n"));
  });
}
