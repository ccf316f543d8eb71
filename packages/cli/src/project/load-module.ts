import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { projectPaths } from "./tsconfig-paths.js";

/** A user's file gets these from the command's own install, so it needs no `node_modules` and shares our instances. */
const provided = [
  "@espalier/agents",
  "@espalier/cli",
  "@espalier/evals",
  "@espalier/memory-core",
  "@espalier/memory-core/postgres",
  "@espalier/memory-core/sqlite",
  "@espalier/memory-hindsight",
  "@espalier/tool-context",
  "@espalier/tool-context/testing",
  "@espalier/trellis-ir",
  "@espalier/trellis-runtime",
  "@espalier/trellis-runtime/jsx-runtime",
  "@espalier/trellis-runtime/postgres",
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

/** Why a file did not load: the place, which may be in one of its imports, the cause, and the fix. */
function explain(file: string, error: unknown, pathsProblem?: string): string {
  const { message = String(error), stack = "", code } = Object(error) as Error & { code?: string };
  const syntax = /^ParseError: (?:\S+: )?(.*?)\s*\n\s*(.+:\d+:\d+)\s*$/s.exec(message);
  if (syntax) return `${syntax[2]}: ${syntax[1]} Correct the syntax there.`;
  if (code?.endsWith("MODULE_NOT_FOUND"))
    return `${file}: ${message}\n${pathsProblem ?? "Correct the path, or npm install the package."}`;
  const ours = fileURLToPath(new URL("../..", import.meta.url));
  const frames = Array.from(stack.matchAll(/^ +at (?:.*\()?(?:file:\/\/)?(\/.*:\d+:\d+)/gm), ([, place = ""]) => place);
  return `${frames.find((place) => !place.startsWith(ours) && !place.includes("/node_modules/")) ?? file}: ${message}`;
}

/** By path. Node would give a long-lived process, such as the page's server, the first form of a file for ever. */
const modules = new Map<string, { source?: string; module: Promise<unknown> }>();

/** The default export of a TypeScript, TSX or JavaScript file. It writes nothing in the project. */
export async function loadDefaultExport(file: string, cwd: string): Promise<unknown> {
  const { createJiti } = await import("jiti");
  const fsCache = join(stateDirFor(cwd), "compiled");
  // This may be what creates the state folder, whose journal will hold prompts and code.
  mkdirSync(fsCache, { recursive: true, mode: 0o700 });
  const alias = Object.fromEntries(provided.map((name) => [name, fileURLToPath(import.meta.resolve(name))]));
  const paths = await projectPaths(file, { fixed: alias, folder: fsCache });
  const jiti = createJiti(import.meta.url, {
    jsx: { runtime: "automatic", importSource: "@espalier/trellis-runtime" },
    alias,
    tsconfigPaths: paths.tsconfig ?? false,
    interopDefault: false,
    fsCache,
  });
  try {
    const source = readFileSync(file, "utf8");
    const earlier = modules.get(file);
    const load = async (): Promise<unknown> =>
      earlier ? jiti.evalModule(source, { filename: file, async: true, forceTranspile: true }) : jiti.import(file);
    const module = earlier?.source === source ? earlier.module : load();
    modules.set(file, { source, module });
    // What it imports may be mended or installed, so a failure is not kept.
    module.catch(() => modules.set(file, { module }));
    return ((await module) as { default?: unknown }).default;
  } catch (error) {
    throw new CommandError(`Cannot load ${explain(file, error, paths.problem)}`);
  }
}
