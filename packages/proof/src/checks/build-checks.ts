// The checks of a makefile, and the tests of a CMake build.

import type { DetectedCheck } from "../types.js";
import { followChecks } from "./check-scripts.js";
import { canServe } from "./fitness.js";
import type { Finder } from "./project.js";

export const makefiles = ["GNUmakefile", "makefile", "Makefile"];

const usualTargets: [DetectedCheck["kind"], string[]][] = [
  ["test", ["test", "check", "tests"]],
  ["lint", ["lint"]],
  ["types", ["typecheck", "type-check"]],
];

export const makeChecks: Finder = async (project) => {
  const source = makefiles.find(project.has);
  // Automake's makefile is there only once the user has configured the project.
  if (!source)
    return project.has("Makefile.am") && project.exists("Makefile")
      ? [{ run: "make check", kind: "test", source: "Makefile.am" }]
      : [];
  const checks: DetectedCheck[] = [];
  const covered = new Set<string>();
  for (const [kind, targets] of usualTargets) {
    for (const run of targets.map((target) => `make ${target}`)) {
      const reach = await followChecks([run], project);
      const lines = reach.commands.slice(1).map(({ words }) => words.join(" "));
      if (!canServe(reach) || lines.every((line) => covered.has(line))) continue;
      checks.push({ run, kind, source });
      for (const line of lines) covered.add(line);
      break;
    }
  }
  return checks;
};

const enablesTests = /^[ \t]*(enable_testing[ \t]*\(|include[ \t]*\([ \t]*CTest\b)/im;
const downloads = /^[ \t]*(FetchContent_Declare|ExternalProject_Add|CPMAddPackage)\b/im;
const switchedOff =
  /^[ \t]*(?:cmake_dependent_)?option[ \t]*\(\s{0,80}(\w{1,80})\s{1,80}"[^"]{0,400}"\s{0,80}(?:OFF\b|\))/gim;
const testSwitch = /^([A-Z\d]+_|(\w+_)?(BUILD|ENABLE|WITH)_)?(UNIT_?)?TEST(S|ING)?$/i;

export const cmakeChecks: Finder = async (project) => {
  const text = (await project.read("CMakeLists.txt")) ?? "";
  if (!enablesTests.test(text)) return [];
  const inner = await Promise.all(["test", "tests"].map((folder) => project.read(`${folder}/CMakeLists.txt`)));
  if ([text, ...inner].some((list) => downloads.test(list ?? ""))) return [];
  const switches = Array.from(text.matchAll(switchedOff), ([, name = ""]) => name)
    .filter((name) => testSwitch.test(name))
    .map((name) => ` -D${name}=ON`);
  // A folder that is configured already points at the user's own copy of the source, and would build that copy.
  const dir = project.exists("build/CMakeCache.txt") ? "build/espalier" : "build";
  const build = `cmake -S . -B ${dir}${switches.join("")} && cmake --build ${dir}`;
  const run = `${build} && ctest --test-dir ${dir} --output-on-failure --no-tests=error`;
  return [{ run, kind: "test", source: "CMakeLists.txt" }];
};
