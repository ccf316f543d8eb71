// One database holds many projects. Each clone that opens it is noted with its project, so that later clones, and the
// same one after a move, find that project again.

import { isDeepStrictEqual } from "node:util";
import { type Clone, type CloneReader, readClone, type SentRun } from "@espalier/workspace";
import { EspalierError, messageOf } from "../../errors.js";
import { remoteName } from "../../state-dir.js";
import type { RunEvent } from "../events.js";
import type { Database, Query } from "./database.js";
import { type KnownClone, nameFor, projectOfClone, sharesHistory } from "./project-choice.js";

export interface Project {
  /** 0 for the first, which also has all that was stored before a database could hold several. */
  number: number;
  name: string;
}

export interface ProjectOptions {
  /** A folder in a clone of the project. Default: the current one. */
  cwd?: string;
  /** The remote that says which repository that is. Default: `ESPALIER_REMOTE`, or else `origin`. */
  remote?: string;
  /** Names the project, whatever the clone. A new name makes a new project. Default: `ESPALIER_PROJECT`. */
  project?: string;
}

/** How many of a project's latest runs are compared with a clone. */
const comparedRuns = 500;

const projectsIn = (query: Query): Promise<Project[]> => query("SELECT * FROM espalier.projects ORDER BY number");

async function clonesIn(query: Query): Promise<KnownClone[]> {
  const rows = await query<{ project: number; clone: string }>("SELECT * FROM espalier.clones ORDER BY number");
  return rows.map(({ project, clone }) => ({ ...JSON.parse(clone), project }));
}

/** One at a time, so that two new clones of a repository make one project. */
function changing<Result>(database: Database, change: (query: Query) => Promise<Result>): Promise<Result> {
  return database.transaction(async (query) => {
    await query("SELECT pg_advisory_xact_lock(hashtextextended('espalier projects', 0))");
    return change(query);
  });
}

async function addProject(query: Query, name: string): Promise<Project> {
  await query(
    "INSERT INTO espalier.projects SELECT max(number) + 1, $1 FROM espalier.projects ON CONFLICT DO NOTHING",
    [name],
  );
  return (await projectsIn(query)).find((project) => project.name === name) as Project;
}

/** What a project's latest runs show of its repository. */
async function tracesOf(query: Query, project: number): Promise<{ detached: SentRun[]; commits: string[] }> {
  const rows = await query<{ id: string; bodies: string[] }>(
    `SELECT id, array(SELECT body FROM espalier.events WHERE run = number AND seq <= 8
       AND (seq = 1 OR body LIKE '%"type":"workspace.created"%') ORDER BY seq) AS bodies
     FROM espalier.runs WHERE project = $1 ORDER BY started_at DESC, number DESC LIMIT $2`,
    [project, comparedRuns],
  );
  const events = rows.flatMap(({ id, bodies }) => bodies.map((body) => ({ ...(JSON.parse(body) as RunEvent), id })));
  return {
    detached: events.flatMap((event) =>
      event.type === "run.started" && event.detached ? { runId: event.id, commit: event.detached.code } : [],
    ),
    commits: events.flatMap((event) => (event.type === "workspace.created" && event.snapshot.userHead) || []),
  };
}

/** For a clone that is like no known one: the project whose runs were made in it, or are on its remote. */
async function projectByRuns(
  database: Database,
  { reader, clone, known }: { reader: CloneReader; clone: Clone; known: readonly KnownClone[] },
): Promise<number | undefined> {
  const { query } = database;
  const first = await tracesOf(query, 0);
  const members = known.filter(({ project }) => project === 0);
  // Runs from before there were projects may come from several repositories, which then go on sharing the first one.
  // A fork has their commits too, so those count only for a clone whose history is unlike that of the known ones.
  const histories = members.map((member) => sharesHistory(clone, member));
  const isUnlike = members.length === 0 || (histories.includes(false) && !histories.includes(true));
  if (isUnlike && (await reader.hasAnyOf(first.commits))) return 0;
  if (members.length === 0 && first.commits.length + first.detached.length === 0) return 0;

  const possible = known.filter((other) => sharesHistory(clone, other) !== false).map(({ project }) => project);
  const undecided = (reason: string, cause?: unknown): EspalierError =>
    new EspalierError(
      "workspace_unavailable",
      `Cannot tell which project of ${database.name} this clone belongs to. ${reason}\nOr name the project in ESPALIER_PROJECT. The first is "default".`,
      { cause },
    );
  for (const project of new Set([...(members.length === 0 ? [0] : []), ...possible])) {
    const { detached } = project === 0 ? first : await tracesOf(query, project);
    if (detached.length === 0) continue;
    if (await reader.remoteHoldsAnyOf(detached).catch((cause) => Promise.reject(undecided(messageOf(cause), cause))))
      return project;
  }
  // A guess would either hide those runs from their own repository for good, or give them to another.
  if (members.length === 0 && !clone.firstCommit)
    throw undecided(
      'It is shallow or empty. Run "espalier ps" once in a full clone of the repository whose runs are there.',
    );
  return undefined;
}

async function numberFor(database: Database, reader: CloneReader): Promise<number> {
  const seen = await clonesIn(database.query);
  const { place } = reader;
  // The first commit can take seconds to find, and is not needed for a hosted clone that is noted as it is now.
  const same = seen.find(({ project: _project, firstCommit: _first, ...other }) => isDeepStrictEqual(other, place));
  if (same && (place.id || /^[^/]/.test(place.address ?? ""))) return same.project;

  const firstCommit = await reader.firstCommit();
  const clone = { ...place, ...(firstCommit && { firstCommit }) };
  const shown = projectOfClone(clone, seen) ?? (await projectByRuns(database, { reader, clone, known: seen }));
  if (shown !== undefined && seen.some((other) => isDeepStrictEqual(other, { ...clone, project: shown }))) return shown;
  const noted = await changing(database, async (query) => {
    if ((await clonesIn(query)).length !== seen.length) return undefined;
    const names = (await projectsIn(query)).map(({ name }) => name);
    const number = shown ?? (await addProject(query, nameFor(clone, names))).number;
    await query("INSERT INTO espalier.clones (project, clone) VALUES ($1, $2)", [number, JSON.stringify(clone)]);
    return number;
  });
  // A clone that was noted meanwhile may change the answer.
  return noted ?? numberFor(database, reader);
}

/** The project that the options name, which is made if the database does not have it yet. */
export async function findProject(database: Database, options: ProjectOptions): Promise<Project> {
  const { cwd = process.cwd(), project: name = process.env.ESPALIER_PROJECT?.trim() || undefined } = options;
  if (name !== undefined) {
    if (!/^[\w./-]{1,100}$/.test(name)) {
      const message = 'A project\'s name, as in ESPALIER_PROJECT, has 1 to 100 letters, digits, ".", "/", "_" or "-".';
      throw new EspalierError("invalid_options", message);
    }
    const found = (await projectsIn(database.query)).find((project) => project.name === name);
    return found ?? changing(database, (query) => addProject(query, name));
  }
  const reader = await readClone({ cwd, remote: remoteName(options) });
  const number = reader && (await numberFor(database, reader));
  const projects = await projectsIn(database.query);
  if (reader || projects.length === 1) return projects.find((project) => project.number === (number ?? 0)) as Project;
  const names = projects.map((project) => project.name).join(", ");
  throw new EspalierError(
    "invalid_options",
    `${database.name} holds several projects, and ${cwd} is not in a clone of any. Go to one, or set ESPALIER_PROJECT to one of: ${names}`,
  );
}
