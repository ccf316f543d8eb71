// Whether a worktree has the dependencies that its commit declares.

import { posix } from "node:path";
import type { CheckResult } from "../types.js";
import { installsFor, type Root, selfResolving, toolRootOf } from "./installs.js";
import { nodeMismatches } from "./node.js";
import { nodeRootOf } from "./node-declared.js";
import { pythonMismatches } from "./python.js";
import { pythonRootOf } from "./python-declared.js";
import { type Comparison, declares, type Finding, type Sides, sidesOf } from "./sides.js";
import { type Usage, usageOf } from "./usage.js";

type Mismatch = Finding & Root;

const guessedPython = 'py=python3; for dir in venv .venv; do [ -x $dir/bin/python ] && py=$dir/bin/python; done; "$py"';

async function findMismatches(
  sides: Sides,
  { usage, folder, whole }: { usage: Usage; folder: string; whole: boolean },
): Promise<Mismatch[]> {
  const rootsOf = async (folders: string[]): Promise<string[]> =>
    (await Promise.all(folders.map((one) => nodeRootOf(sides.result, one)))).flatMap((root) => root ?? []);
  const used = await rootsOf(usage.node);
  const touched = await rootsOf(sides.changed.filter((path) => declares("node", path)).map(posix.dirname));
  const found: Mismatch[] = [];
  for (const root of new Set([...touched, ...(whole ? used : [])])) {
    const inUse = used.includes(root);
    const findings = await nodeMismatches(sides, { root, inUse, whole: whole && inUse });
    found.push(...findings.map((one) => ({ ...one, ecosystem: "node" as const, folder: root })));
  }
  const at = usage.python?.folder ?? folder;
  const root = pythonRootOf(sides.result, at) ?? at;
  const interpreter = usage.python ?? { command: guessedPython, folder: root };
  const findings = await pythonMismatches(sides, { root, interpreter, inUse: usage.python !== undefined, whole });
  return [...found, ...findings.map((one) => ({ ...one, ecosystem: "python" as const, folder: root }))];
}

function listed(findings: readonly Finding[]): string {
  const texts = [...new Set(findings.map(({ text }) => text.slice(0, 200)))];
  return texts.slice(0, 3).join("; ") + (texts.length > 3 ? `; and ${texts.length - 3} more` : "");
}

/** The parts of a manifest that can make its tool fetch something. To ask Maven would take as long as many tests. */
function fetchedBy(path: string, text: string | null): string {
  const parts = text?.match(/<(dependency|plugin|parent|properties|extension)>[\s\S]*?(<\/\1>|$)/g);
  return ((path.endsWith(".xml") ? parts?.join() : text) ?? "").replace(/\s/g, "");
}

/** Why the command `install` has work to do in the worktree. Undefined if what is installed will do. */
export async function whyInstall(install: string, comparison: Comparison): Promise<string | undefined> {
  const [sides, folder] = [sidesOf(comparison), comparison.folder || "."];
  for (const path of sides.changed.filter((one) => selfResolving.some((ecosystem) => declares(ecosystem, one)))) {
    const [before, after] = [await sides.base.read(path), await sides.result.read(path)];
    if (fetchedBy(path, before) !== fetchedBy(path, after)) return `${path} has changed`;
  }
  const usage = await usageOf([install], comparison.result, folder);
  return listed(await findMismatches(sides, { usage, folder, whole: true })) || undefined;
}

const offline = {
  go: /dial tcp|module lookup disabled|proxyconnect/,
  cargo: /failed to (download|get `.*` as a dependency|update registry)|spurious network error|offline mode/,
  maven: /Could not transfer artifact|in offline mode|Could not (resolve|collect) dependencies/,
};

export interface Checked {
  /** The checks, as they ran in the worktree. */
  results: readonly Pick<CheckResult, "command" | "passed" | "output">[];
  /** The user's `setup` command, if there is one. It has had its chance in the worktree. */
  setup?: string;
}

/** Go, Cargo and Maven read the manifest themselves, so they never pass on other dependencies. They only fail to fetch. */
function unfetched(sides: Sides, { results }: Checked, folder: string): Mismatch[] {
  return selfResolving.flatMap((ecosystem) => {
    const file = sides.changed.find((path) => declares(ecosystem, path));
    if (!file || !results.some(({ passed, output }) => !passed && offline[ecosystem].test(output))) return [];
    const [root = { ecosystem, folder: posix.dirname(file) }] = toolRootOf(sides.result, ecosystem, folder);
    return { ...root, text: `${file} asks for something that has not been downloaded` };
  });
}

/** Why the checks that ran in the worktree prove nothing about the result's own dependencies. Undefined if they do. */
export async function whyNotOnDependencies(checked: Checked, comparison: Comparison): Promise<string | undefined> {
  const [sides, folder, { setup }] = [sidesOf(comparison), comparison.folder || ".", checked];
  const commands = checked.results.map(({ command }) => command);
  const usage = await usageOf(commands, comparison.result, folder);
  const found = [
    ...(await findMismatches(sides, { usage, folder, whole: false })),
    ...unfetched(sides, checked, folder),
  ];
  const mismatches = found.filter(({ unsure }) => !(unsure && setup));
  if (mismatches.length === 0) return undefined;
  const installs = await installsFor(mismatches, { side: sides.result, usage, folder });
  const install = installs.filter((command) => !setup?.includes(command)).join(" && ");
  const problem = `The checks did not run on the dependencies that the change declares: ${listed(mismatches)}.`;
  if (!install) return `${problem} Correct the change, or give the config a setup command that installs them.`;
  const fix = setup
    ? `Make the config's setup run this too: ${install}`
    : `Add this line to the config: setup: { install: ${JSON.stringify(install)} }`;
  return `${problem} "espalier recheck" can prove it once they are installed. ${fix}`;
}
