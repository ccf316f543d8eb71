// Reads the JUnit XML files that a check declares.

import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { readJunit, type TestCase } from "./junit-xml.js";
import type { OnHost } from "./places.js";
import { hasFailedTest, newSession, type Session } from "./session.js";

/** For each file that matches, a text that changes whenever the file is written. */
export type Stamps = Map<string, string>;

export async function stampReports(pattern: string, root: string): Promise<Stamps> {
  const { glob } = await import("tinyglobby");
  const ignore = pattern.includes("node_modules") ? [] : ["**/node_modules/**", "**/.git/**"];
  const files = await glob(pattern, { cwd: root, absolute: true, dot: true, ignore });
  return new Map(
    files.sort().map((file) => {
      const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
      return [file, `${stats?.ino} ${stats?.ctimeNs} ${stats?.size}`];
    }),
  );
}

const lettersOf = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, "");

/** The ways in which a report may name the tests and files that a hook has already told of. */
function knownNames(sessions: readonly Session[], root: string): Set<string> {
  const names = new Set<string>();
  for (const { tests, notLoaded } of sessions) {
    for (const { titles } of tests)
      for (const at of titles.keys())
        names.add(lettersOf(titles.slice(at).join(""))).add(lettersOf(titles.slice(0, at + 1).join("")));
    for (const { file = "" } of [...notLoaded, ...tests.filter(({ titles }) => titles.length === 0)])
      for (const path of [file, file.slice(root.length)])
        names.add(lettersOf(path)).add(lettersOf(path.replace(/\.\w+$/, "")));
  }
  return names;
}

/** Leaves out the cases that `others` hold, where a file is mostly about the same tests. */
function withoutRepeats(others: readonly Session[], root: string): (cases: TestCase[]) => TestCase[] {
  const names = knownNames(others, root);
  const knowsOfFailure = others.some((session) => hasFailedTest(session) || session.notLoaded.length > 0);
  return (cases) => {
    const fresh = cases.filter(
      ({ name, status }) => !names.has(lettersOf(name)) || (status === "failed" && !knowsOfFailure),
    );
    return fresh.length * 2 > cases.length ? cases : fresh;
  };
}

/** Reads the files that were written since `before` was taken. */
export async function readDeclaredReport(
  pattern: string,
  { root, onHost, before, others }: { root: string; onHost: OnHost; before: Stamps; others: readonly Session[] },
): Promise<Session> {
  const session = newSession("junit");
  const written = [...(await stampReports(pattern, root))].filter(([file, stamp]) => before.get(file) !== stamp);
  if (written.length === 0) {
    const message = `The check wrote no file that matches its report, ${pattern}. Make the command write JUnit XML there, or correct the glob.`;
    session.notLoaded.push({ name: pattern, message });
  }
  const fresh = withoutRepeats(others, root);
  for (const [path] of written) {
    try {
      for (const { owner, name, file, ...result } of fresh(await readJunit(path))) {
        const named = file && resolve(root, onHost(file));
        const source = named && existsSync(named) ? named : undefined;
        session.tests.push({ ...result, file: source, titles: owner && owner !== name ? [owner, name] : [name] });
      }
    } catch (error) {
      session.notLoaded.push({ name: path, message: `The report could not be read. ${(error as Error).message}` });
    }
  }
  return session;
}
