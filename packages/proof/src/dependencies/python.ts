// Whether the installed Python packages are those that a commit declares. The Python of the commands is asked, wherever
// its environment lies.

import { posix } from "node:path";
import { isLock, movedPins, pinMismatch, pythonName } from "./locks.js";
import { type Group, isForTests, isMain, ownFiles, readGroups, toolSettingsOf } from "./python-declared.js";
import { declares, escaped, type Finding, type Sides, upFrom } from "./sides.js";
import type { Interpreter } from "./usage.js";

interface Installed {
  versions?: Record<string, string>;
  /** For each line that is not met: `missing`, `unsure`, or the version that is there. */
  unmet?: Record<string, string>;
  /** What each removed package gives to `import`, unless another package needs it. */
  modules?: Record<string, string[]>;
}

/** pytest and pip each bring the library that reads requirements. Without it, only a bare name can be told to be met. */
const script = String.raw`
import sys
sys.path[:] = [path for path in sys.path if path]
import json, re
from importlib import import_module, metadata

lines, removed = json.loads(QUESTION)
Requirement = None
for module in ("packaging.requirements", "pip._vendor.packaging.requirements"):
    try:
        Requirement = Requirement or import_module(module).Requirement
    except ImportError:
        pass

name_of = lambda line: re.sub(r"[-_.]+", "-", re.match(r"[\w.-]*", line or "").group()).lower()
dists = {name_of(dist.metadata.get("Name")): dist for dist in list(metadata.distributions())[::-1]}

def unmet(line, extra="", depth=0):
    dist = dists.get(name_of(line))
    try:
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            return None
        if not dist:
            return "missing"
        if wanted.url:
            return "unsure"
        is_source = re.search(r'"editable":\s*true', dist.read_text("direct_url.json") or "")
        if not is_source and not wanted.specifier.contains(dist.version, prereleases=True):
            return dist.version
        parts = [(part, extra) for extra in wanted.extras for part in dist.requires or [] if depth < 3]
        return "missing" if any(unmet(*part, depth + 1) not in (None, "unsure") for part in parts) else None
    except Exception:
        if not dist and not re.search(r"[;/]", line):
            return "missing"
        return None if re.fullmatch(r"[\w.-]+", line) else "unsure"

def modules(name):
    others = [dist for dist in dists.values() if '"editable"' not in (dist.read_text("direct_url.json") or "")]
    if any(name_of(line) == name and "extra" not in line for dist in others for line in dist.requires or []):
        return []
    return sorted({re.split(r"[./]", str(file))[0] for file in dists[name].files or [] if re.match(r"\w.*\.(py|so)$", str(file))})

print("\n" + json.dumps({
    "versions": {name: dist.version for name, dist in dists.items()},
    "unmet": {line: unmet(line) for line in lines},
    "modules": {name: modules(name) for name in removed if name in dists},
}))
`;

const nameOf = (line: string): string => pythonName(/^[\w.-]*/.exec(line)?.[0] ?? "");
const linesOf = (groups: readonly Group[]): string[] => groups.flatMap(({ lines }) => lines);

function mismatchOf({ file }: Group, line: string, unmet: string | undefined): Finding[] {
  const asks = `${file} asks for ${line}`;
  if (!unmet) return [];
  if (unmet === "unsure") return [{ text: `${asks}, and what is installed may be another`, unsure: true }];
  if (unmet !== "missing") return [{ text: `${asks}, and ${unmet} is installed` }];
  return file.includes("constraints") ? [] : [{ text: `${asks}, which is not installed` }];
}

export interface PythonOptions {
  /** The folder of the project that the commands run in. */
  root: string;
  interpreter: Interpreter;
  /** Whether the commands are known to start that interpreter. Otherwise only the groups that it has count. */
  inUse: boolean;
  /** Look also at what the base already declared. */
  whole: boolean;
}

export async function pythonMismatches(sides: Sides, options: PythonOptions): Promise<Finding[]> {
  const { root, interpreter, inUse, whole } = options;
  const own = ownFiles(sides.result, root);
  const changed = sides.changed.filter((path) => declares("python", path));
  if (changed.length === 0 && !(whole && inUse)) return [];
  const files = [...new Set([...changed, ...own])];
  const [before, after] = [await readGroups(sides.base, files), await readGroups(sides.result, files)];
  const kept = new Set(linesOf(after).map(nameOf));
  const removed = [...new Set(linesOf(before).map(nameOf))].filter((name) => !kept.has(name));
  const input = `QUESTION = ${JSON.stringify(JSON.stringify([linesOf(after), removed]))}${script}`;
  const installed: Installed = await sides.ask(interpreter.folder, `${interpreter.command} -B`, input);
  const versions = new Map(Object.entries(installed.versions ?? {}));
  const unmet = (line: string): string | undefined => (installed.unmet ? installed.unmet[line] : "missing");
  // Nothing records which groups were installed, so a group counts if half of what it asked for before is there.
  const isInstalled = (lines: string[]): boolean =>
    lines.length > 0 && 2 * lines.filter((line) => versions.has(nameOf(line))).length >= lines.length;
  const hasTestGroup = after.some((group) => isForTests(group) && isInstalled(group.lines));

  const findings = after.flatMap((group) => {
    const old = linesOf(before.filter(({ file, name }) => file === group.file && name === group.name));
    const isOwn = inUse && own.includes(group.file);
    const isNeeded = isOwn && (isMain(group) || (isForTests(group) && (old.length === 0 || (whole && !hasTestGroup))));
    if (!isNeeded && !isInstalled(old)) return [];
    return group.lines.flatMap((line) =>
      mismatchOf(group, line, unmet(line)).filter(
        ({ unsure }) => !old.includes(line) || (whole && isNeeded && !unsure),
      ),
    );
  });
  for (const file of changed.filter((path) => inUse && upFrom(root).includes(posix.dirname(path)))) {
    for (const pin of isLock(file) ? await movedPins(file, sides) : [])
      findings.push(...pinMismatch(pin, [versions.get(pin.name) ?? []].flat()));
    if (!file.endsWith(".toml")) continue;
    if ((await toolSettingsOf(sides.base, file)) !== (await toolSettingsOf(sides.result, file)))
      findings.push({ text: `${file} chooses other packages than before`, unsure: true });
  }
  // A package that is no longer declared stays installed, so the checks pass although a fresh install would lack it.
  for (const [name, modules] of Object.entries(installed.modules ?? {})) {
    const pattern = `^[[:space:]]*(from|import) +(${modules.map(escaped).join("|")})([^[:alnum:]_]|$)`;
    const path = modules.length > 0 && (await sides.search(root, ["py"], pattern));
    if (path) findings.push({ text: `${name} is no longer declared, and ${path} still imports it` });
  }
  return findings;
}
