// Follows a check through package scripts, make targets and shell scripts, to the files that it runs as programs.

import { posix } from "node:path";
import type { Files } from "../types.js";
import { Makefile, simpleCommands } from "./command-text.js";
import { parseJson, type Table, tableAt } from "./manifest.js";

/** What some checks go on to run. */
export interface Reach {
  /** The files that they run as programs. Such a file need not exist, and may be named without its `.js`. */
  programs: Set<string>;
  /** For each `package.json`, the names of the scripts that would run if it had them. */
  scripts: Map<string, Set<string>>;
  makefiles: Set<string>;
  /** Each simple command, without wrappers such as `npx` or `env`, and the folder in which it runs. */
  commands: { words: string[]; dir: string }[];
}

interface Place {
  dir: string;
  /** It stands in a script or a recipe, which may well run the program under test. */
  nested?: boolean;
}

interface Command extends Place {
  text: string;
}

const interpreters = /^(node|tsx|ts-node|bun|deno|sh|bash|zsh|dash|source|\.|python[\d.]*|ruby|perl|php|pwsh)$/;
const wrappers =
  /^(\w+=.*|-.*|\.?\d[\d.]*[smh]?|npx|env|exec|command|time|timeout|nice|nohup|xvfb-run|c8|nyc|dotenv|cross-env|uv|poetry|pdm|pipenv|run|if|then|else|do|!)$/;
const scriptRunners = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|run-s|run-p|npm-run-all2?|concurrently)$/;
const reachesOtherPackages =
  /^(turbo|lerna|nx|workspaces?|--workspaces?|-ws?|-r|--recursive|--filter|-F|--prefix|--cwd|--dir|-C)(=|$)/;
const checkLike = /\.(ba)?sh$|(^|[/_.-])(checks?|verify|validate|lint|ci|tests?|smoke)([/_.-]|$)/i;
const makefiles = ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"];
/** How much command text is read in all. */
const maxCharacters = 2 ** 22;
const maxPathLength = 1024;

export const isNamedLikeCheck = (path: string): boolean => checkLike.test(path);

export function withoutWrappers(words: string[]): string[] {
  const start = words.findIndex((word) => !wrappers.test(word));
  return start === -1 ? [] : words.slice(start);
}

/** The files that one simple command hands to an interpreter, or starts itself. */
function programsOf([program = "", ...args]: string[]): string[] {
  const operands = args.filter((word) => !word.startsWith("-"));
  if (!interpreters.test(posix.basename(program) || program)) return program.includes("/") ? [program] : [];
  if (args.includes("--check") || args.includes("-c")) return [];
  const module = args[0] === "-m" && `${args[1]?.replaceAll(".", "/")}.py`;
  if (module && checkLike.test(module)) return [module];
  // After a flag that takes a value, such as --import, the script is not the first operand.
  return args[0]?.startsWith("-") ? operands : operands.slice(0, operands[0] === "run" ? 2 : 1);
}

/** The scripts that a word starts, with those that run before and after. It may end in a wildcard, as `test:*` does. */
function scriptsNamed(word: string, scripts: Table): string[] {
  // pnpm takes a regular expression, of which a plain beginning is understood.
  const pattern = word.replace(/^(npm|pnpm|yarn|bun):/, "").replace(/^\/\^?([\w:-]+)(\.[*+])?\$?\/$/, "$1*");
  const [start = "", ...rest] = pattern.split("*");
  const names = start && rest.length > 0 ? Object.keys(scripts).filter((name) => name.startsWith(start)) : [start];
  return names.flatMap((name) => [`pre${name}`, name, `post${name}`]);
}

/** `posix.join`, for a part from a script. One too long to be a path names nothing. */
const inFolder = (dir: string, part: string): string =>
  dir.length + part.length > maxPathLength ? dir : posix.join(dir, part);

function once<Value>(compute: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key) as Value;
}

/** Each file is read and parsed once, and each script is followed once from each folder. */
class Trail {
  readonly reach: Reach = { programs: new Set(), scripts: new Map(), makefiles: new Set(), commands: [] };
  private readonly queue: Command[] = [];
  private readonly followed = new Set<string>();
  private room = maxCharacters;
  private readonly paths: Set<string>;
  private readonly manifests: string[];
  private readonly read = once(async (path) => (await this.sources.read(path)) ?? "");
  private readonly scriptsIn = once(async (path) => tableAt(parseJson(await this.read(path)), "scripts"));
  private readonly makefileAt = once(async (path) => new Makefile(await this.read(path)));

  constructor(private readonly sources: Files) {
    this.paths = new Set(sources.paths);
    this.manifests = sources.paths.filter((path) => posix.basename(path) === "package.json");
  }

  async follow(checks: readonly string[]): Promise<void> {
    for (const text of checks) this.enqueue({ text, dir: "." });
    for (const { text, dir: start, nested } of this.queue) {
      let dir = start;
      for (const words of Array.from(simpleCommands(text), withoutWrappers)) {
        if (words[0] === "cd" && !words[1]?.includes("$")) dir = inFolder(dir, words[1] ?? "");
        if (words.length > 0) this.reach.commands.push({ words, dir });
        await this.lookBehind(words, { dir, nested });
        for (const program of programsOf(words)) await this.lookInto(inFolder(dir, program), { dir, nested });
      }
    }
  }

  private isNew(...key: string[]): boolean {
    return this.followed.size < this.followed.add(JSON.stringify(key)).size;
  }

  /** A script too long for what is left, such as one with an archive at its end, leaves room for the others. */
  private enqueue(command: Command): void {
    const text = command.text.slice(0, this.room / 4);
    this.room -= text.length;
    if (text) this.queue.push({ ...command, text });
  }

  /** Inside a script or a recipe, only a file that is a shell script or is named like a check counts. */
  private async lookInto(path: string, { dir, nested }: Place): Promise<void> {
    if (nested && !isNamedLikeCheck(path)) return;
    this.reach.programs.add(path);
    if (!this.paths.has(path) || !this.isNew("file", path, dir)) return;
    const text = await this.read(path);
    const isShell = /\.(ba)?sh$/.test(path) || /^#!.*\b(ba|da|z)?sh\b/.test(text.slice(0, 256));
    if (isShell) this.enqueue({ text, dir, nested: true });
  }

  /** Finds the commands that one simple command goes on to run, other than those in the files that it starts. */
  private async lookBehind([program = "", ...args]: string[], place: Place): Promise<void> {
    const after = (flag: string): string => (args.includes(flag) && args[args.indexOf(flag) + 1]) || "";
    if (program === "bun" && args[0] === "test") return;
    if (scriptRunners.test(program)) return this.lookIntoManifests([program, ...args], place.dir);
    if (interpreters.test(program)) return this.enqueue({ ...place, text: after("-c") });
    if (program !== "make" && program !== "just") return;
    const folder = after("-C");
    const dir = inFolder(place.dir, folder);
    const path = makefiles.map((name) => posix.join(dir, name)).find((candidate) => this.paths.has(candidate));
    const targets = args.filter((word) => word !== folder && /^[^-][^=]*$/.test(word));
    if (path) this.reach.makefiles.add(path);
    const recipes = path ? (await this.makefileAt(path)).takeRecipes(targets) : [];
    for (const text of recipes) this.enqueue({ text, dir, nested: true });
  }

  private async lookIntoManifests(words: string[], dir: string): Promise<void> {
    const everywhere = words.some((word) => reachesOtherPackages.test(word));
    const names = words
      .slice(1)
      .flatMap((word) => (word === "t" ? "test" : word.replace(/^--targets?=/, "").split(",")));
    const fresh = names.filter((name) => this.isNew("script", name, everywhere ? "" : dir));
    if (fresh.length === 0) return;
    for (const path of everywhere ? this.manifests : this.nearestManifest(dir)) {
      const scripts = await this.scriptsIn(path);
      const reached = this.reach.scripts.get(path) ?? new Set();
      this.reach.scripts.set(path, reached);
      for (const name of fresh.flatMap((word) => scriptsNamed(word, scripts))) {
        reached.add(name);
        const text = scripts[name];
        if (typeof text === "string") this.enqueue({ text, dir: posix.dirname(path) });
      }
    }
  }

  /** The manifest that a package manager finds from `dir`, looking upwards. */
  private nearestManifest(dir: string): string[] {
    for (let level = 0, at = dir; level < 32; level++, at = posix.join(at, "..")) {
      const path = posix.join(at, "package.json");
      if (this.paths.has(path)) return [path];
    }
    return [];
  }
}

export async function followChecks(checks: readonly string[], sources: Files): Promise<Reach> {
  const trail = new Trail(sources);
  await trail.follow(checks);
  return trail.reach;
}
