// Finds the commands with which a project checks itself, from its own files.

import type { DetectedCheck, Files } from "../types.js";
import { Makefile } from "./command-text.js";
import { normalized, parseToml } from "./manifest.js";
import { nodeChecks } from "./node-checks.js";
import type { Disk, Finder, Project } from "./project.js";
import { pythonChecks } from "./python-checks.js";
import { readingOnce } from "./read-once.js";

const tests = (run: string, source: string): DetectedCheck[] => [{ run, kind: "test", source }];

const goChecks: Finder = async ({ has }) => (has("go.mod") ? tests("go test ./...", "go.mod") : []);

const cargoChecks: Finder = async (project) => {
  if (!project.has("Cargo.toml")) return [];
  const manifest = await parseToml(await project.read("Cargo.toml"));
  return tests(manifest?.workspace ? "cargo test --workspace" : "cargo test", "Cargo.toml");
};

const javaChecks: Finder = async ({ has }) => {
  if (has("pom.xml")) return tests(`${has("mvnw") ? "./mvnw" : "mvn"} -B test`, "pom.xml");
  const source = ["build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"].find(has);
  return source ? tests(`${has("gradlew") ? "./gradlew" : "gradle"} test`, source) : [];
};

const makeChecks: Finder = async (project) => {
  const source = ["GNUmakefile", "makefile", "Makefile"].find(project.has);
  if (!source) return [];
  const makefile = new Makefile(normalized((await project.read(source)) ?? ""));
  const target = ["test", "check", "tests"].find((name) => makefile.takeRecipes([name]).join("").trim() !== "");
  return target ? tests(`make ${target}`, source) : [];
};

const cmakeChecks: Finder = async (project) => {
  const text = (await project.read("CMakeLists.txt")) ?? "";
  if (!/^[ \t]*(enable_testing[ \t]*\(|include[ \t]*\([ \t]*CTest\b)/im.test(text)) return [];
  // A folder that is configured already points at the user's own copy of the source, and would build that copy.
  const dir = project.exists("build/CMakeCache.txt") ? "build/espalier" : "build";
  return tests(
    `cmake -S . -B ${dir} && cmake --build ${dir} && ctest --test-dir ${dir} --output-on-failure`,
    "CMakeLists.txt",
  );
};

/** The project's checks, with its tests first. Where its files do not say how it is checked, there are none. */
export async function findChecks(files: Files, disk?: Disk): Promise<DetectedCheck[]> {
  const project: Project = { ...readingOnce(files), exists: (path) => disk?.exists(path) ?? false };
  const found: DetectedCheck[] = [];
  const isTest = ({ kind }: DetectedCheck): boolean => kind === "test";
  for (const find of [nodeChecks, pythonChecks, goChecks, cargoChecks, javaChecks])
    found.push(...(await find(project)));
  // Beside another build tool, a makefile mostly runs that tool's tests again.
  for (const find of [makeChecks, cmakeChecks]) if (!found.some(isTest)) found.push(...(await find(project)));
  return [...found.filter(isTest), ...found.filter((check) => !isTest(check))];
}
