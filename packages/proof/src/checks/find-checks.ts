// Finds the commands with which a project checks itself, from its own files.

import type { DetectedCheck, Files } from "../types.js";
import { cmakeChecks, makeChecks, makefiles } from "./build-checks.js";
import { cargoChecks } from "./cargo-checks.js";
import { mentionsOf } from "./declared-tools.js";
import { goChecks } from "./go-checks.js";
import { gradleFiles, javaChecks } from "./java-checks.js";
import { nodeChecks } from "./node-checks.js";
import type { Disk, Finder, Project } from "./project.js";
import { pythonChecks, pythonMarkers } from "./python-checks.js";
import { readingOnce } from "./read-once.js";

interface Language {
  /** The project uses the language if its folder has one of these. */
  markers: string[];
  sources: RegExp;
  find: Finder;
}

const isTest = ({ kind }: DetectedCheck): boolean => kind === "test";

const buildChecks: Finder = async (project) => {
  const made = await makeChecks(project);
  const built = await cmakeChecks(project);
  // Of two builds, the one that CI names is kept up.
  const keepsMake =
    made.some(isTest) && (built.length === 0 || (await mentionsOf(project, /^(cmake|ctest)$/)).length === 0);
  return keepsMake ? made : [...built, ...made.filter((check) => !isTest(check))];
};

const languages: Language[] = [
  { markers: ["package.json"], sources: /\.[cm]?[jt]sx?$/, find: nodeChecks },
  { markers: pythonMarkers, sources: /\.py$/, find: pythonChecks },
  { markers: ["go.mod", "go.work"], sources: /\.go$/, find: goChecks },
  { markers: ["Cargo.toml"], sources: /\.rs$/, find: cargoChecks },
  { markers: ["pom.xml", ...gradleFiles], sources: /\.(java|kt|scala|groovy)$/, find: javaChecks },
];

/** Languages whose tests only a build file can name. */
const others = [
  { markers: [...makefiles, "CMakeLists.txt", "Makefile.am", "meson.build"], sources: /\.(c|cc|cpp|cxx)$/ },
  { markers: ["Gemfile", "composer.json", "mix.exs", "Package.swift"], sources: /\.(rb|php|exs|swift)$/ },
];

/** A language with less than this share of the main language's test files serves only the docs or the tooling. */
const minShare = 0.1;

/** Rust keeps tests in any source file. */
const countTests = ({ paths }: Project, sources: RegExp): number =>
  paths.filter((path) => sources.test(path) && /test|spec|\.rs$/i.test(path) && !path.startsWith("../")).length;

async function languageChecks(project: Project): Promise<DetectedCheck[]> {
  const isUsed = ({ markers }: { markers: string[] }): boolean => markers.some(project.has);
  // Python needs no manifest.
  const marked = languages.filter(isUsed);
  const used = marked.length > 0 ? marked : languages.filter(({ find }) => find === pythonChecks);
  const most = Math.max(...[...used, ...others.filter(isUsed)].map(({ sources }) => countTests(project, sources)));
  const found: DetectedCheck[] = [];
  let hasMainTests = false;
  for (const { sources, find } of used) {
    const count = countTests(project, sources);
    const checks = count >= most * minShare ? await find(project) : [];
    hasMainTests ||= count >= most / 2 && checks.some(isTest);
    found.push(...checks);
  }
  // A side suite alone would prove nothing about most changes.
  return hasMainTests ? found : found.filter((check) => !isTest(check));
}

/**
 * The project's checks, with its tests first. Where its files do not say how it is tested, there is no test check.
 * Without `disk`, no environment or optional tool counts as installed.
 */
export async function findChecks(files: Files, disk?: Disk): Promise<DetectedCheck[]> {
  const project: Project = {
    ...readingOnce(files),
    exists: (path) => disk?.exists(path) ?? false,
    env: disk && (disk.env ?? process.env),
  };
  const found = await languageChecks(project);
  // Beside another build tool, a makefile mostly runs that tool's checks again.
  if (!found.some(isTest)) {
    const kinds = new Set(found.map(({ kind }) => kind));
    found.push(...(await buildChecks(project)).filter(({ kind }) => !kinds.has(kind)));
  }
  return [...found.filter(isTest), ...found.filter((check) => !isTest(check))];
}
