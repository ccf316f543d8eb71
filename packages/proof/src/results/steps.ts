// Lists the commands that a check runs, in their order, through package scripts, make targets and shell scripts.

import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { withoutWrappers } from "../checks/check-scripts.js";
import { Makefile, simpleCommands } from "../checks/command-text.js";
import { maxParsedLength, normalized, parseJson, tableAt } from "../checks/manifest.js";

/** The words of one command. A command that cannot be followed, such as `pnpm -r test`, stays as it is. */
export type Step = string[];

/** Later commands are not followed, which also ends a script that runs itself. */
const MAX_FOLLOWED = 200;
const MAX_DEPTH = 100;
/** Commands that check nothing, so that it does not matter whether they ran. */
const IDLE = /^(echo|printf|true|:|cd|pushd|popd|export|unset|set|trap|mkdir|rm|cat|fi|[{}]|)$/;

function textOf(path: string): string {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= maxParsedLength ? normalized(readFileSync(path, "utf8")) : "";
  } catch {
    return "";
  }
}

/** Drops what would be read as commands of their own: substitutions, redirections, and filters at the end of a pipe. */
const simplified = (text: string): string =>
  text
    .replace(/\$\([^()\n]{0,500}\)/g, "_")
    .replace(/\d?>&\d|&>/g, " ")
    .replace(/(?<!\|)\| {0,8}(tee|cat|tail|head|grep|sed)\b[^;&|\n)]*/g, " ");

function withVariables(makefile: string): string {
  const values = new Map([["MAKE", "make"]]);
  // A variable that an included file may define could be a whole command.
  const unknown = /^-?include /m.test(makefile) ? "_" : "";
  const expand = (text: string): string => text.replace(/\$[({](\w+)[)}]/g, (_, name) => values.get(name) ?? unknown);
  for (const [, name = "", value = ""] of makefile.matchAll(/^(?:export )?(\w+)[ \t]*[:?]{0,2}=(.*)/gm))
    values.set(name, expand(value).trim().slice(0, 200));
  return expand(makefile);
}

class Walk {
  readonly steps: Step[] = [];
  setsPythonPath = false;
  private commands = 0;

  text(text: string, start: string): void {
    this.setsPythonPath ||= text.includes("PYTHONPATH");
    let dir = start;
    for (const words of Array.from(simpleCommands(simplified(text)), withoutWrappers)) {
      const [program = "", first = ""] = words;
      if (program === "cd" && !/[$_]/.test(first[0] ?? "")) dir = resolve(dir, first);
      if (IDLE.test(program) || (program === "exit" && /^(\d*|\$\?)$/.test(first))) continue;
      if (this.commands++ > MAX_FOLLOWED || !this.follow(words, dir)) this.steps.push(words);
    }
  }

  private follow([program = "", ...args]: Step, dir: string): boolean {
    const name = basename(program);
    if (/^(npm|pnpm|yarn)$/.test(name)) return this.packageScript(args, dir);
    if (name === "make") return this.make(args, dir);
    const isShell = /^((ba|da|z)?sh)$/.test(name);
    const operand = args.find((arg) => !arg.startsWith("-")) ?? "";
    const inline = isShell && args.some((arg) => /^-\w*c$/.test(arg));
    const text = inline ? operand : textOf(resolve(dir, isShell ? operand : program));
    const isScript = isShell ? text !== "" : name !== "mvnw" && /^#!.*\b(ba|da|z)?sh\b/.test(text.slice(0, 256));
    // An installed program may be a shell script that only starts the real one.
    if (!isScript || /(node_modules\/\.|venv\/)bin\//.test(program)) return false;
    this.text(text, dir);
    return true;
  }

  private packageScript(args: string[], start: string): boolean {
    const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
    const at = own.findIndex((arg) => /^(--prefix|--dir|--cwd|-C)$/.test(arg));
    const words = own.filter((_, index) => at < 0 || (index !== at && index !== at + 1));
    if (words.some((word) => /^(-r|--recursive|-ws?|--workspaces?|--filter|-F|--prefix|--dir|--cwd)(=|$)/.test(word)))
      return false;
    let dir = resolve(start, at < 0 ? "" : (own[at + 1] ?? ""));
    while (!existsSync(join(dir, "package.json")) && dir !== dirname(dir)) dir = dirname(dir);
    const scripts = tableAt(parseJson(textOf(join(dir, "package.json"))), "scripts");
    const first = words.findIndex((word) => !/^(-|run(-script)?$|exec$)/.test(word));
    const name = words[first] === "t" ? "test" : (words[first] ?? "");
    if (typeof scripts[name] !== "string" || words.includes("exec")) {
      // `pnpm vitest` and `yarn jest` start an installed program.
      this.steps.push(words.slice(Math.max(0, first)));
      return true;
    }
    for (const script of [scripts[`pre${name}`], scripts[name], scripts[`post${name}`]])
      if (typeof script === "string") this.text(script, dir);
    return true;
  }

  private make(args: string[], start: string): boolean {
    const after = (flag: string): string | undefined =>
      args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined;
    const dir = resolve(start, after("-C") ?? "");
    const names = [after("-f") ?? [], "GNUmakefile", "makefile", "Makefile"].flat();
    const text = withVariables(names.map((name) => textOf(resolve(dir, name))).find(Boolean) ?? "").replaceAll(
      "\\\n",
      " ",
    );
    this.setsPythonPath ||= text.includes("PYTHONPATH");
    // With these flags, other recipes run beside a failed one or after it.
    if (!text || args.some((arg) => /^(-[a-z]*[jki]|--(jobs|keep-going|ignore-errors))/.test(arg))) return false;
    const needs = new Map<string, string[]>();
    for (const [, targets = "", rest = ""] of text.matchAll(/^([\w/-][\w ./-]*)::?(?![:=])([^;#\n]*)/gm))
      for (const target of targets.trim().split(/\s+/))
        needs.set(target, [...(needs.get(target) ?? []), ...rest.split(/\s+/)]);
    const makefile = new Makefile(text);
    const visited = new Set(["", "|"]);
    const visit = (target: string, depth: number): void => {
      if (visited.has(target)) return;
      visited.add(target);
      const first = needs.get(target);
      if (!first || depth > MAX_DEPTH) {
        // Its recipe, if it has one, is in a pattern or in an included file.
        if (!existsSync(resolve(dir, target))) this.steps.push(["make", target]);
        return;
      }
      for (const need of first) visit(need, depth + 1);
      for (const line of makefile.takeRecipes([target]).flatMap((recipe) => recipe.split("\n"))) this.text(line, dir);
    };
    const given = args.filter((arg) => arg !== after("-C") && arg !== after("-f") && /^[^-][^=]*$/.test(arg));
    const targets = given.length > 0 ? given : [...needs.keys()].slice(0, 1);
    for (const target of targets) visit(target, 0);
    return true;
  }
}

export function stepsOf(command: string, cwd: string): { steps: Step[]; setsPythonPath: boolean } {
  const walk = new Walk();
  walk.text(command, cwd);
  return { steps: walk.steps, setsPythonPath: walk.setsPythonPath };
}
