// The checks that a package.json declares as scripts.

import { posix } from "node:path";
import type { DetectedCheck } from "../types.js";
import { followChecks } from "./check-scripts.js";
import { simpleCommands } from "./command-text.js";
import { canServe, commandsBehind, lineOf, watchOrFixFlag } from "./fitness.js";
import { parseJson, type Table, tableAt } from "./manifest.js";
import { type Finder, nearest, type Project } from "./project.js";

const lockFiles: Record<string, string> = {
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "bun.lockb": "bun",
  "package-lock.json": "npm",
  "pnpm-workspace.yaml": "pnpm",
};

type Kind = DetectedCheck["kind"];

/** For each kind, the first of these scripts that can serve as a check is taken. */
const usualNames: Record<Kind, string> = {
  test: "test test:ci test-ci test:run test:unit test-unit tests unit",
  lint: "lint lint:check lint:ci check:lint test:lint lint:js eslint",
  types: "typecheck type-check check-types check:types check:type types:check test:types test:type lint:types",
};

/** Failing those, a script with a name like this is taken if it runs a tool of the kind. */
const otherNames: Record<Kind, RegExp> = {
  test: /^tests?[:-](?!.*(e2e|integration|browser|watch|update))/,
  lint: /lint|check|^(ci|validate|verify)$/,
  types: /type|tsc?\b|check|lint/,
};

const tools: Record<Kind, RegExp> = {
  test: /^(jest|vitest|mocha|ava|tap|uvu|jasmine|borp|(node|tsx)( .*)? --test|bun test)( |$)/,
  lint: /^(eslint|oxlint|xo|standard|tslint|biome (check|lint|ci)|next lint)( |$)/,
  // With other flags, the compiler builds.
  types: /^((vue-)?tsc|tsgo)( .*)? --noEmit|^(svelte-check|tsd|tstyche|flow check)( |$)/,
};

/** How each package manager starts an installed program, without fetching one. */
const starters: Record<string, string> = { npm: "npx --no-install", pnpm: "pnpm exec", yarn: "yarn", bun: "bun run" };

export async function packageManager(project: Project): Promise<string> {
  const lockFile = nearest(project, Object.keys(lockFiles));
  for (const path of new Set(["package.json", posix.join(posix.dirname(lockFile ?? "."), "package.json")])) {
    const declared = /^(npm|pnpm|yarn|bun)@/.exec(String(parseJson(await project.read(path))?.packageManager))?.[1];
    if (declared) return declared;
  }
  return lockFiles[posix.basename(lockFile ?? "")] ?? "npm";
}

interface Package {
  project: Project;
  manager: string;
  manifest: Table;
  scripts: Table;
}

interface Work {
  lines: string[];
  scripts: string[];
}

interface Candidate {
  run: string;
  script?: string;
  /** Its name does not tell its kind, so it must run a known tool. */
  isGuess?: boolean;
}

/** A script that is one tool with a flag such as `--fix` or `--watch`, as that tool without the flag. */
function withoutFlag({ manager, scripts }: Package, name: string, kind: Kind): Candidate[] {
  const text = String(scripts[name]);
  const words = text.split(" ");
  const kept = words.filter((word) => !watchOrFixFlag.test(word)).join(" ");
  const isSimple = [...simpleCommands(text)].length === 1 && !(`pre${name}` in scripts);
  return isSimple && kept !== text && tools[kind].test(kept) ? [{ run: `${starters[manager]} ${kept}` }] : [];
}

/** The command that runs a script in each package of a workspace that has it. */
function inWorkspace({ project, manager, manifest }: Package, name: string): Candidate[] {
  if (!manifest.workspaces && !project.has("pnpm-workspace.yaml")) return [];
  const commands: Record<string, string> = {
    npm: `npm run ${name} --workspaces --if-present`,
    pnpm: `pnpm -r run ${name}`,
    bun: `bun run --filter '*' ${name}`,
    // Yarn 1 fails at a package that lacks the script.
    ...(project.has(".yarnrc.yml") && { yarn: `yarn workspaces foreach --all run ${name}` }),
  };
  return commands[manager] ? [{ run: commands[manager] }] : [];
}

/** A runner that the project has, with tests for it, but no script. */
function bareRunner({ project, manager, manifest }: Package): Candidate[] {
  if (!project.paths.some((path) => /^(?!\.\.\/).*\.(test|spec)\.[cm]?[jt]sx?$/.test(path))) return [];
  const installed = tableAt(manifest, "devDependencies");
  if (installed.vitest) return [{ run: `${starters[manager]} vitest run` }];
  if (installed.jest) return [{ run: `${starters[manager]} jest` }];
  return manager === "bun" && !installed["@playwright/test"] ? [{ run: "bun test" }] : [];
}

function candidatesFor(own: Package, kind: Kind): Candidate[] {
  const { manager, scripts } = own;
  const names = Object.keys(scripts).filter((name) => /^\w[\w:.-]*$/.test(name) && typeof scripts[name] === "string");
  const usual = usualNames[kind].split(" ");
  const present = usual.filter((name) => names.includes(name));
  const guesses = names.filter((name) => otherNames[kind].test(name) && !usual.includes(name)).slice(0, 20);
  // `bun test` would start Bun's own runner, and not the script.
  const byName = (script: string): Candidate => ({
    run: script === "test" && manager !== "bun" ? `${manager} test` : `${manager} run ${script}`,
    script,
  });
  return [
    ...present.map(byName),
    ...present.flatMap((name) => withoutFlag(own, name, kind)),
    ...guesses.map((name) => ({ ...byName(name), isGuess: true })),
    ...(present.length === 0 ? inWorkspace(own, usual[0] ?? "") : []),
    ...(kind === "test" && present.length === 0 ? bareRunner(own) : []),
  ];
}

/** The commands and scripts that a candidate comes to, or undefined if it cannot serve as a check. */
async function workOf({ project }: Package, { run, script }: Candidate): Promise<Work | undefined> {
  const isDirect = !script && !/ (--workspaces|-r|--filter|workspaces) /.test(run);
  if (isDirect) return { lines: [run.replace(/^(npx --no-install|pnpm exec|yarn|bun run) /, "")], scripts: [] };
  const reach = await followChecks([run], project);
  if (!canServe(reach)) return undefined;
  const lines = commandsBehind(reach).map((words) => lineOf(words).replace(/^(pnpm|yarn) /, ""));
  return { lines, scripts: [...(reach.scripts.get("package.json") ?? [])] };
}

export const nodeChecks: Finder = async (project) => {
  const manifest = parseJson(await project.read("package.json")) ?? {};
  const own = { project, manifest, scripts: tableAt(manifest, "scripts"), manager: await packageManager(project) };
  const checks: DetectedCheck[] = [];
  const [covered, reached] = [new Set<string>(), new Set<string>()];
  for (const kind of ["test", "lint", "types"] as const) {
    const runs = (lines: Iterable<string>, tool = kind): boolean => [...lines].some((line) => tools[tool].test(line));
    for (const candidate of candidatesFor(own, kind)) {
      const found = await workOf(own, candidate);
      if (!found) continue;
      const { lines } = found;
      if (candidate.isGuess && (!runs(lines) || runs(covered) || (kind !== "test" && runs(lines, "test")))) continue;
      const isRun = candidate.script !== undefined && reached.has(candidate.script);
      if (!isRun && !lines.every((line) => covered.has(line)))
        checks.push({ run: candidate.run, kind, source: "package.json" });
      for (const line of lines) covered.add(line);
      for (const name of found.scripts) reached.add(name);
      break;
    }
  }
  return checks;
};
