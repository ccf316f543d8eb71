// The checks that a package.json declares as scripts.

import { posix } from "node:path";
import type { DetectedCheck } from "../types.js";
import { followChecks, type Reach } from "./check-scripts.js";
import { parseJson, tableAt } from "./manifest.js";
import { type Finder, nearest, type Project } from "./project.js";

const lockFiles: Record<string, string> = {
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "bun.lockb": "bun",
  "package-lock.json": "npm",
  "pnpm-workspace.yaml": "pnpm",
};

/** For each kind, the first of these scripts that can serve as a check is taken. */
const usualNames: [DetectedCheck["kind"], string][] = [
  ["test", "test test:ci test:run test:unit"],
  ["lint", "lint lint:check lint:ci check:lint"],
  ["types", "typecheck type-check check-types check:types types:check test:types lint:types types tsc"],
];

export async function packageManager(project: Project): Promise<string> {
  const lockFile = nearest(project, Object.keys(lockFiles));
  for (const path of new Set(["package.json", posix.join(posix.dirname(lockFile ?? "."), "package.json")])) {
    const declared = /^(npm|pnpm|yarn|bun)@/.exec(String(parseJson(await project.read(path))?.packageManager))?.[1];
    if (declared) return declared;
  }
  return lockFiles[posix.basename(lockFile ?? "")] ?? "npm";
}

/** Whether a command never ends or rewrites files. */
function isUnfit([program = "", ...args]: string[]): boolean {
  if (args.some((word) => /^--(watch(All)?|fix|write|apply(-unsafe)?|update(-?snapshots?)?|ui)(=true)?$/i.test(word)))
    return true;
  if (/^(jest|vitest)$/.test(program))
    return args.includes("-u") || args.includes("-w") || /^(watch|dev)$/.test(args[0] ?? "");
  return program === "nodemon" || (/^(mocha|tsc|prettier|ava)$/.test(program) && args.includes("-w"));
}

function canServe(name: string, { commands }: Reach): boolean {
  const own = commands.slice(1).map(({ words }) => words);
  // Under these two names, many projects build their type declarations.
  if (/^(types|tsc)$/.test(name) && !own.flat().includes("--noEmit")) return false;
  // The placeholder that `npm init` writes only prints and exits.
  return own.some(([program = ""]) => !/^(echo|exit|true|:)$/.test(program)) && !own.some(isUnfit);
}

export const nodeChecks: Finder = async (project) => {
  const scripts = tableAt(parseJson(await project.read("package.json")), "scripts");
  if (Object.keys(scripts).length === 0) return [];
  const manager = await packageManager(project);
  const checks: DetectedCheck[] = [];
  const covered = new Set<string>();
  for (const [kind, names] of usualNames) {
    for (const name of names.split(" ").filter((candidate) => typeof scripts[candidate] === "string")) {
      if (covered.has(name)) break;
      // `bun test` would start Bun's own runner, and not the script.
      const run = name === "test" && manager !== "bun" ? `${manager} test` : `${manager} run ${name}`;
      const reach = await followChecks([run], project);
      if (!canServe(name, reach)) continue;
      checks.push({ run, kind, source: "package.json" });
      for (const reached of reach.scripts.get("package.json") ?? []) covered.add(reached);
      break;
    }
  }
  return checks;
};
