import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { messageOf } from "@espalier/trellis-runtime/internal";

interface ProjectPaths {
  /** A tsconfig file for the loader. Absent when the project maps no import. */
  tsconfig?: string;
  /** Why the project's could not be read. That matters only to a file whose import is then not found. */
  problem?: string;
}

function nearestTsconfig(folder: string): string | undefined {
  const found = ["tsconfig.json", "jsconfig.json"].map((name) => join(folder, name)).find((path) => existsSync(path));
  return found ?? (folder === dirname(folder) ? undefined : nearestTsconfig(dirname(folder)));
}

/** The `baseUrl` and `paths` of a tsconfig and of those that it extends, as absolute paths. */
async function readMappings(path: string): Promise<{ baseUrl?: string; paths: Record<string, string[]> }> {
  const { createPathsMatcher, parseTsconfig } = await import("get-tsconfig");
  const config = parseTsconfig(path);
  const { baseUrl, paths = {} } = config.compilerOptions ?? {};
  const match = createPathsMatcher({ path, config });
  // A mapping to declarations is for the type checker, and the code is still found in the usual place.
  const targets = (pattern: string): string[] => match?.(pattern).filter((to) => !/\.d\.[cm]?ts$/.test(to)) ?? [];
  return {
    baseUrl: baseUrl && resolve(dirname(path), baseUrl),
    paths: Object.fromEntries(Object.keys(paths).map((pattern) => [pattern, targets(pattern)])),
  };
}

/**
 * The import mappings of the tsconfig nearest to `file`. The loader puts those before its aliases, so it gets a file of
 * its own in `folder`, in which the modules of `fixed` win.
 */
export async function projectPaths(
  file: string,
  { fixed, folder }: { fixed: Record<string, string>; folder: string },
): Promise<ProjectPaths> {
  const source = nearestTsconfig(dirname(resolve(file)));
  if (!source) return {};
  const found = await readMappings(source).catch(messageOf);
  if (typeof found === "string") return { problem: `The paths of ${source} were not used. Mend that file: ${found}` };
  if (!found.baseUrl && Object.keys(found.paths).length === 0) return {};

  const ours = Object.fromEntries(Object.entries(fixed).map(([name, path]) => [name, [path]]));
  const text = JSON.stringify({ compilerOptions: { ...found, paths: { ...found.paths, ...ours } } });
  const tsconfig = join(folder, createHash("sha256").update(text).digest("hex").slice(0, 16), "tsconfig.json");
  if (!existsSync(tsconfig)) {
    mkdirSync(dirname(tsconfig), { recursive: true });
    const draft = `${tsconfig}.${randomUUID()}`;
    writeFileSync(draft, text);
    renameSync(draft, tsconfig);
  }
  return { tsconfig };
}
