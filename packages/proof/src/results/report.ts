// Turns what the runners told into a report that is the same in every copy of the project.

import { posix } from "node:path";
import type { TestReport, TestResult } from "../types.js";
import { withoutColours } from "./lines.js";
import type { Folders } from "./places.js";
import type { FoundTest, Session } from "./session.js";

const MESSAGE_CHARACTERS = 2000;

function relativeTo(root: string, text: string): string {
  if (root === "/") return text;
  const inside = text.replaceAll(`file://${encodeURI(root)}/`, "").replaceAll(`${root}/`, "");
  return inside.split(root).reduce((before, after) => before + (/^[\w-]/.test(after) ? root : ".") + after);
}

/** A short path such as `/app` may as well be a part of a URL, and is the same in every worktree, so it stays. */
function relativeText(text: string, { root, seenAt = root }: Folders): string {
  const onHost = relativeTo(root, text);
  return seenAt === root || seenAt.split("/").length < 4 ? onHost : relativeTo(seenAt, onHost);
}

/** Text that a check printed, with relative paths and without the lines that name a hook, such as stack frames. */
export function cleanText(text: string, folders: Folders): string {
  const lines = withoutColours(text).split("\n");
  return relativeText(lines.filter((line) => !line.includes(folders.scratch)).join("\n"), folders);
}

/** Gives the second and later uses of a name a number. */
function uniqueNames(): (name: string) => string {
  const uses = new Map<string, number>();
  return (name) => {
    let unique = name;
    while (uses.has(unique)) {
      const count = (uses.get(name) ?? 1) + 1;
      uses.set(name, count);
      unique = `${name} (${count})`;
    }
    uses.set(unique, 1);
    return unique;
  };
}

/** `complete` says only that the sessions are whole. It knows nothing of the commands around them. */
export function reportOf(
  sessions: readonly Session[],
  folders: Folders,
  redact = (text: string): string => text,
): TestReport {
  const unique = uniqueNames();
  const text = (value: string): string => redact(relativeText(value, folders));
  const message = (value: string): string => redact(cleanText(value, folders)).trim().slice(0, MESSAGE_CHARACTERS);
  const placeOf = (name: string): string => (posix.isAbsolute(name) ? posix.relative(folders.root, name) || "." : name);
  const fileOf = (file?: string): { file?: string } => (file ? { file: placeOf(file) } : {});
  const resultOf = (test: FoundTest, { runner }: Session): TestResult => {
    const place = fileOf(test.file);
    const titles = test.titles.map(text);
    const path = [...(test.scope ?? (test.file ? [test.file] : [])).map(placeOf), ...titles];
    return {
      name: unique(path.join(" > ")),
      runner,
      ...place,
      // A test without titles stands for its whole file.
      titles: titles.length > 0 ? titles : path,
      status: test.status,
      ...(test.status === "failed" && test.message && { message: message(test.message) }),
    };
  };
  const failures = sessions
    .flatMap((session) => session.notLoaded)
    .map((failure) => ({ name: placeOf(failure.name), ...fileOf(failure.file), message: message(failure.message) }));
  const notLoaded = [...new Map(failures.map((failure) => [failure.name, failure])).values()];
  const endedEarly = [...new Set(sessions.flatMap((session) => session.endedEarly).map(placeOf))];
  return {
    tests: sessions.flatMap((session) => session.tests.map((test) => resultOf(test, session))),
    notLoaded,
    endedEarly,
    snapshotsWritten: [...new Set(sessions.flatMap((session) => session.snapshotsWritten).map(placeOf))],
    complete: notLoaded.length === 0 && endedEarly.length === 0 && !sessions.some((session) => session.partial),
  };
}
