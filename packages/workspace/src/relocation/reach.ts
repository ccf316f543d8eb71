// What shell commands may run or read, as far as their words tell. It errs on the side of too much.

import { dirname, join, resolve } from "node:path";
import { textOf } from "../files.js";
import { foldersUpFrom, isWithin } from "../paths.js";
import { statOf } from "../sandbox/host-files.js";
import type { Environment } from "../sandbox/secrets.js";

const MOST_FILES = 100;
const SCRIPT = /\.(sh|bash|mk)$|\/((GNU)?[Mm]akefile|[Jj]ustfile)$/;
const TASK_FILES: Record<string, string[]> = {
  make: ["GNUmakefile", "makefile", "Makefile"],
  just: ["justfile", "Justfile"],
};

export interface Reach {
  commands: readonly string[];
  words: string[];
  /** The files and folders that the words name. */
  paths: string[];
  /** The project's scripts among those, with the part of their text that may run. */
  files: Map<string, string>;
}

function packageScripts(file: string, words: ReadonlySet<string>): string {
  try {
    const scripts = Object.entries(JSON.parse(textOf(file)).scripts);
    const named = scripts.filter(([name]) => words.has(name) || words.has(name.replace(/^(pre|post)/, "")));
    return named.map(([, script]) => script).join("\n");
  } catch {
    return "";
  }
}

export function reachOf(
  commands: readonly string[],
  { dir, checkout, env }: { dir: string; checkout: string; env: Environment },
): Reach {
  const wordsIn = (text: string): string[] =>
    text
      .replace(/(?<![\w/])~(?=\/)/g, "$HOME")
      .replace(/\$[{(]?(\w+)[})]?/g, (whole, name: string) => env[name] ?? whole)
      .split(/[\s;&|()<>"'`=]+/)
      .filter((word) => word !== "" && !word.includes("\0"));
  const files = new Map<string, string>();
  for (let known = ""; ; ) {
    const words = new Set([...commands, ...files.values()].flatMap(wordsIn));
    const named = (folder: string): string[] => [...words].map((word) => resolve(folder, word)).filter(statOf);
    const inner = named(dir).filter((path) => isWithin(checkout, path) && statOf(path)?.isDirectory());
    const folders = [...new Set([dir, ...inner, ...[...files.keys()].map(dirname)])].slice(0, MOST_FILES);
    const paths = [...new Set(folders.flatMap(named))];
    const state = `${words.size} ${files.size}`;
    if (state === known || files.size > MOST_FILES) return { commands, words: [...words], paths, files };
    known = state;

    const taskFiles = Object.entries(TASK_FILES).flatMap(([program, names]) => (words.has(program) ? names : []));
    for (const file of [...paths, ...folders.flatMap((folder) => taskFiles.map((name) => join(folder, name)))]) {
      const text = isWithin(checkout, file) && !/(node_modules|venv)\//.test(file) ? textOf(file) : "";
      if (text && (SCRIPT.test(file) || /^#!.*\b(ba|da|z)?sh\b/.test(text))) files.set(file, text);
    }
    if (!["npm", "pnpm", "yarn", "bun"].some((program) => words.has(program))) continue;
    for (const folder of [...folders, ...foldersUpFrom(dir).filter((one) => isWithin(checkout, one))]) {
      const scripts = packageScripts(join(folder, "package.json"), words);
      if (scripts) files.set(join(folder, "package.json"), scripts);
    }
  }
}
