// Finds what a repository tells its agents. Only these texts are read: no hook, setting or server of the repository is loaded.

import { posix } from "node:path";
import type { Files } from "@espalier/proof";
import type { Conventions } from "@espalier/trellis-ir";

export const conventionNames = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const CONVENTION = /(^|\/)(AGENTS|CLAUDE)\.md$/;
const OTHERS_CODE = /(^|\/)(node_modules|vendor|third[-_]party|testdata|(__)?fixtures(__)?)\//;
/** Later files are only named, since a prompt has no room for them. */
const MAX_READ = 60;

/** The folder whose files a convention holds for. */
const scopeOf = (path: string): string => posix.dirname(path).replace(/(^|\/)\.claude$/, "") || ".";
const depthOf = (folder: string): number => (folder === "." ? 0 : folder.split("/").length);

/** Those of the run's folder and the folders above it come first, from the top, then those inside it, and then the rest. */
function rankOf(path: string): number {
  const scope = scopeOf(path);
  if (/^(\.|(\.\.\/)*\.\.)$/.test(scope)) return -depthOf(scope);
  return depthOf(scope) + (scope.startsWith("../") ? 1000 : 0);
}

/** The paths that a text names as `@path`, outside code. A link's text is its target, and counts as one too. */
function importsOf(path: string, text: string): { targets: string[]; onlyImports: boolean } {
  const prose = text.replace(/```[^`]*```|`[^`\n]*`/g, "");
  const words = prose.split(/\s+/).filter(Boolean);
  const named = words.length === 1 ? words : words.filter((word) => word.startsWith("@"));
  const targets = named.map((word) => posix.join(posix.dirname(path), word.replace(/^@|[.,;:)]$/g, "")));
  return { targets, onlyImports: prose === text && named.length === words.length };
}

/** Each text once, however many files have it, link to it or import it. */
export async function readConventions({ paths, read }: Files): Promise<Conventions["files"]> {
  const found = paths.filter((path) => CONVENTION.test(path) && !OTHERS_CODE.test(path));
  if (found.length === 0) return [];
  const exists = new Set(paths);
  const [seen, said] = [new Set<string>(), new Set<string>()];
  const files: { path: string; text?: string }[] = [];
  const add = async (path: string, scope: string): Promise<void> => {
    if (seen.has(path)) return;
    seen.add(path);
    if (seen.size > MAX_READ) return void files.push({ path });
    const text = ((await read(path)) ?? "").replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
    const { targets, onlyImports } = importsOf(path, text);
    const imported = targets.filter((target) => exists.has(target));
    const key = `${scope}\0${text.trim()}`;
    const saysNothing = (onlyImports && imported.length === targets.length) || said.has(key);
    if (!saysNothing) files.push(text.includes("\0") ? { path } : { path, text });
    said.add(key);
    for (const target of imported) await add(target, scope);
  };
  for (const path of found.sort((one, other) => rankOf(one) - rankOf(other))) await add(path, scopeOf(path));
  return files;
}
