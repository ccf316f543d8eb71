// Follows a check through package scripts, make targets and shell scripts, to the files that it runs as programs.

import { posix } from "node:path";
import { parseManifest } from "./guarded-files.js";

/** The files as they were before the work. */
export interface Sources {
  paths: readonly string[];
  read(path: string): Promise<string | null>;
}

interface Command {
  text: string;
  dir: string;
  /** It stands in a script or a recipe, which may well run the program under test. */
  nested?: boolean;
}

const interpreters = /^(node|tsx|ts-node|bun|deno|sh|bash|zsh|dash|source|\.|python[\d.]*|ruby|perl|php|pwsh)$/;
const wrappers =
  /^(\w+=.*|-.*|[\d.]+[smh]?|npx|env|exec|command|time|timeout|nice|nohup|xvfb-run|c8|nyc|dotenv|cross-env|uv|poetry|run|if|then|else|do|!)$/;
const scriptRunners = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|run-s|run-p|npm-run-all)$/;
const reachesOtherPackages =
  /^(turbo|lerna|nx|workspaces?|--workspaces?|-ws?|-r|--recursive|--filter|-F|--prefix|--cwd|--dir|-C)(=|$)/;
const checkLike = /\.(ba)?sh$|(^|[/_.-])(checks?|verify|validate|lint|ci|tests?|smoke)([/_.-]|$)/i;
const makefiles = ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"];
const maxCommands = 2000;

function wordsOf(simple: string): string[] {
  const words = (simple.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/s, "$2"));
  const start = words.findIndex((word) => !wrappers.test(word));
  return start === -1 ? [] : words.slice(start);
}

/** The files that one simple command hands to an interpreter, or starts itself. */
function programsOf([program = "", ...args]: string[]): string[] {
  const operands = args.filter((word) => !word.startsWith("-"));
  if (!interpreters.test(posix.basename(program) || program)) return program.includes("/") ? [program] : [];
  if (args.includes("--check") || args.includes("-c")) return [];
  // After a flag that takes a value, such as --import, the script is not the first operand.
  return args[0]?.startsWith("-") ? operands : operands.slice(0, operands[0] === "run" ? 2 : 1);
}

/** The recipes of some targets, and of all that those depend on. With none named, the first is meant. */
function recipesOf(makefile: string, wanted: readonly string[]): string[] {
  const rules = Array.from(
    makefile.matchAll(/^([\w /-][\w ./-]*):(?!=)(.*)((?:\r?\n[\t ].*)*)/gm),
    ([, targets = "", needs = "", recipe = ""]) => ({
      targets: targets.trim().split(/\s+/),
      needs: needs.trim().split(/\s+/),
      recipe: recipe.replace(/^[\t @+-]+/gm, "").replace(/\$[({]MAKE[)}]/g, "make"),
    }),
  );
  const targets = new Set(wanted.length > 0 ? wanted : rules[0]?.targets);
  for (const target of targets)
    for (const rule of rules) if (rule.targets.includes(target)) for (const need of rule.needs) targets.add(need);
  return rules.filter((rule) => rule.targets.some((target) => targets.has(target))).map((rule) => rule.recipe);
}

/** The manifest that a package manager finds from `dir`, looking upwards. */
function nearestManifest(dir: string, manifests: readonly string[]): string[] {
  for (let level = 0, at = dir; level < 32; level++, at = posix.join(at, "..")) {
    const path = posix.join(at, "package.json");
    if (manifests.includes(path)) return [path];
  }
  return [];
}

async function packageScripts(words: string[], dir: string, { paths, read }: Sources): Promise<Command[]> {
  const all = paths.filter((path) => posix.basename(path) === "package.json");
  const manifests = words.some((word) => reachesOtherPackages.test(word)) ? all : nearestManifest(dir, all);
  const names = words.slice(1).map((word) => (word === "t" ? "test" : word));
  const commands: Command[] = [];
  for (const path of manifests) {
    const scripts = Object(parseManifest(await read(path)).scripts) as Record<string, unknown>;
    const texts = names.flatMap((name) => [scripts[`pre${name}`], scripts[name], scripts[`post${name}`]]);
    for (const text of texts) if (typeof text === "string") commands.push({ text, dir: posix.dirname(path) });
  }
  return commands;
}

/** The commands that one simple command goes on to run, other than those in the files that it starts. */
async function commandsBehind(
  words: string[],
  { dir, nested }: Omit<Command, "text">,
  sources: Sources,
): Promise<Command[]> {
  const [program = "", ...args] = words;
  if (scriptRunners.test(program)) return packageScripts(words, dir, sources);
  if (interpreters.test(program) && args.includes("-c"))
    return [{ text: args[args.indexOf("-c") + 1] ?? "", dir, nested }];
  if (program !== "make" && program !== "just") return [];
  const folder = args.includes("-C") ? (args[args.indexOf("-C") + 1] ?? "") : "";
  const makefile = makefiles.map((name) => posix.join(dir, folder, name)).find((path) => sources.paths.includes(path));
  const targets = args.filter((word) => word !== folder && /^[^-][^=]*$/.test(word));
  const recipes = makefile ? recipesOf((await sources.read(makefile)) ?? "", targets) : [];
  return recipes.map((text) => ({ text, dir: posix.join(dir, folder), nested: true }));
}

/** Inside a script or a recipe, only a file that is a shell script or is named like a check counts. */
export async function executedFiles(checks: readonly string[], sources: Sources): Promise<Set<string>> {
  const files = new Set<string>();
  const queue = new Map<string, Command>();
  const enqueue = (command: Command): void =>
    void (queue.size < maxCommands && queue.set(JSON.stringify(command), command));
  for (const text of checks) enqueue({ text, dir: "." });
  for (const { text, dir: start, nested } of queue.values()) {
    let dir = start;
    for (const words of (text.match(/(?:"[^"]*"|'[^']*'|[^;&|\n()])+/g) ?? []).map(wordsOf)) {
      if (words[0] === "cd" && !words[1]?.includes("$")) dir = posix.join(dir, words[1] ?? "");
      for (const command of await commandsBehind(words, { dir, nested }, sources)) enqueue(command);
      for (const path of programsOf(words).map((program) => posix.join(dir, program))) {
        if (nested && !checkLike.test(path)) continue;
        files.add(path);
        const script = sources.paths.includes(path) ? await sources.read(path) : null;
        if (script && (/\.(ba)?sh$/.test(path) || /^#!.*\b(ba|da|z)?sh\b/.test(script)))
          enqueue({ text: script, dir, nested: true });
      }
    }
  }
  return files;
}
