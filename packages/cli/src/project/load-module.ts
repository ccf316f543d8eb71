import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stateDirFor } from "@espalier/trellis-runtime";
import { CommandError } from "../command-error.js";

/** A user's file gets these from the command's own install, so it needs no `node_modules` and shares our instances. */
const provided = [
  "@espalier/agents",
  "@espalier/cli",
  "@espalier/memory-core",
  "@espalier/memory-core/sqlite",
  "@espalier/memory-hindsight",
  "@espalier/tool-context",
  "@espalier/tool-context/testing",
  "@espalier/trellis-ir",
  "@espalier/trellis-runtime",
  "@espalier/trellis-runtime/jsx-runtime",
  "@espalier/trellis-runtime/sqlite",
  "@espalier/trellis-runtime/testing",
  "@espalier/trellis-runtime/effect",
  "@espalier/workspace",
  "zod",
  "zod/mini",
  "zod/v3",
  "zod/v4",
  "zod/v4/core",
];

function whereIn(file: string, error: unknown): string {
  const frame = error instanceof Error ? error.stack?.split("\n").find((line) => line.includes(`${file}:`)) : undefined;
  return `${file}${frame?.match(/:\d+:\d+/)?.[0] ?? ""}`;
}

/** The default export of a TypeScript, TSX or JavaScript file. It writes nothing in the project. */
export async function loadDefaultExport(file: string, cwd: string): Promise<unknown> {
  const { createJiti } = await import("jiti");
  const jiti = createJiti(import.meta.url, {
    jsx: { runtime: "automatic", importSource: "@espalier/trellis-runtime" },
    alias: Object.fromEntries(provided.map((name) => [name, fileURLToPath(import.meta.resolve(name))])),
    interopDefault: false,
    fsCache: join(stateDirFor(cwd), "compiled"),
  });
  try {
    return ((await jiti.import(file)) as { default?: unknown }).default;
  } catch (error) {
    throw new CommandError(`Cannot load ${whereIn(file, error)}\n${error instanceof Error ? error.message : error}`);
  }
}
