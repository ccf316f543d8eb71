// Gathers the sessions of one run of a check, in the order in which they started.

import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { extname, join } from "node:path";
import { type CargoProject, CargoReader } from "./cargo.js";
import { CtestReader } from "./ctest.js";
import { readEvents } from "./events.js";
import { type GoProject, GoReader } from "./go.js";
import { EXIT_MARK } from "./hooks/recorder.js";
import { type OutputReader, readLines, withoutColours } from "./lines.js";
import { addSurefireTests, MavenReader } from "./maven.js";
import { type Folders, type OnHost, onHostOf, sessionOnHost } from "./places.js";
import { hasFailedTest, newSession, type Session } from "./session.js";

type Reader = OutputReader<Session | Session[] | undefined>;

const READERS: Record<string, (project: GoProject & CargoProject, onHost: OnHost) => Reader> = {
  ".go": (project, onHost) => new GoReader(project, onHost),
  ".cargo": (project, onHost) => new CargoReader(project, onHost),
  ".maven": () => new MavenReader(),
  ".ctest": () => new CtestReader(),
};

const sessionsOf = (reader: Reader | undefined): Session[] => [reader?.finish() ?? []].flat();

async function readRecord(path: string, onHost: OnHost): Promise<Session[]> {
  const newReader = READERS[extname(path)];
  if (!newReader) return [(await readEvents(path)) ?? []].flat();
  let reader: Reader | undefined;
  let exit: string | undefined;
  await readLines(path, (line) => {
    if (!reader) reader = newReader(JSON.parse(line), onHost);
    else if (line.startsWith(EXIT_MARK)) exit = line.slice(EXIT_MARK.length);
    else reader.read(withoutColours(line));
  });
  const sessions = sessionsOf(reader);
  // Maven's tests are added later, and its reader sees a failure of any other kind.
  for (const session of sessions)
    session.partial ||= exit === undefined || (exit !== "0" && session.runner !== "maven" && !hasFailedTest(session));
  return sessions;
}

export class Records {
  /** `./mvnw`, and the ctest that CMake's own `make test` starts, pass by the shims. Their lines are read as they come. */
  private readonly unshimmed = [new MavenReader(), new CtestReader()];

  constructor(private readonly folders: Folders) {}

  onLine(line: string): void {
    const plain = withoutColours(line);
    for (const reader of this.unshimmed) reader.read(plain);
  }

  async sessions(): Promise<Session[]> {
    const { root, scratch } = this.folders;
    const onHost = onHostOf(this.folders);
    const sessions: Session[] = [];
    for (const name of (await readdir(join(scratch, "records"))).sort())
      sessions.push(
        ...(await readRecord(join(scratch, "records", name), onHost)).map((one) => sessionOnHost(one, onHost)),
      );
    const recorded = new Set(sessions.map(({ runner }) => runner));
    sessions.push(...this.unshimmed.flatMap(sessionsOf).filter(({ runner }) => !recorded.has(runner)));
    // A quiet `./mvnw` that passes prints nothing.
    const unseen = newSession("maven");
    const maven = sessions.findLast(({ runner }) => runner === "maven") ?? unseen;
    if (maven !== unseen || existsSync(join(root, "mvnw")))
      await addSurefireTests(maven, root, (await stat(join(scratch, "settings.json"))).ctimeMs);
    return unseen.tests.length > 0 ? [...sessions, unseen] : sessions;
  }
}
