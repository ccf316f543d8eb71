// A sandbox may show a check its folder at another path than the one at which the files are read afterwards.

import { posix } from "node:path";
import type { Session } from "./session.js";

/** The folders of one run of a check, which must not show in its result. */
export interface Folders {
  /** The real path of the folder in which the check runs. */
  root: string;
  /** The path at which the check sees `root`. The default is `root` itself. */
  seenAt?: string;
  scratch: string;
}

/** Turns a path that a runner gave into the one at which this process finds that file. */
export type OnHost = (path: string) => string;

export function onHostOf({ root, seenAt = root }: Folders): OnHost {
  return (path) =>
    posix.isAbsolute(path) && seenAt !== root ? posix.resolve(root, posix.relative(seenAt, path)) : path;
}

export function sessionOnHost(session: Session, onHost: OnHost): Session {
  return {
    ...session,
    tests: session.tests.map((test) => ({
      ...test,
      ...(test.file && { file: onHost(test.file) }),
      ...(test.scope && { scope: test.scope.map(onHost) }),
    })),
    notLoaded: session.notLoaded.map((failure) => ({
      ...failure,
      name: onHost(failure.name),
      ...(failure.file && { file: onHost(failure.file) }),
    })),
    endedEarly: session.endedEarly.map(onHost),
    snapshotsWritten: session.snapshotsWritten.map(onHost),
  };
}
