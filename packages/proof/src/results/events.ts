// Reads what the hooks in Node and Python write: one file for each session, with one event on each line.

import type { Runner } from "../types.js";
import { objectOn, readLines } from "./lines.js";
import { type FoundTest, newSession, type Session } from "./session.js";

interface Event {
  start: { runner: Runner; command?: string };
  /** The file whose tests load or run from now on. */
  running: string;
  test: FoundTest;
  notLoaded: { file?: string; name?: string; message: string };
  /** An error that nothing caught before the first result. It explains a process that then dies. */
  uncaught: string;
  endedEarly: string;
  snapshot: string;
  partial: true;
  /** The hook has told all. A session without this event belongs to a process that died. */
  end: true;
}

export async function readEvents(path: string): Promise<Session | undefined> {
  let session: Session | undefined;
  let running: string | undefined;
  let uncaught: string | undefined;
  let ended = false;
  await readLines(path, (line) => {
    const event = objectOn<Event>(line) ?? {};
    if (event.start) session = { ...newSession(event.start.runner), command: event.start.command };
    if (!session) return;
    if (event.test) session.tests.push(event.test);
    if (event.notLoaded) session.notLoaded.push({ name: event.notLoaded.file ?? session.runner, ...event.notLoaded });
    if (event.endedEarly) session.endedEarly.push(event.endedEarly);
    if (event.snapshot) session.snapshotsWritten.push(event.snapshot);
    if (event.partial) session.partial = true;
    running = event.running ?? running;
    uncaught = event.test ? undefined : (event.uncaught ?? uncaught);
    ended ||= event.end === true;
  });
  if (!session || ended) return session;
  const name = running ?? session.runner;
  if (uncaught) session.notLoaded.push({ name, file: running, message: uncaught });
  else session.endedEarly.push(name);
  return session;
}
