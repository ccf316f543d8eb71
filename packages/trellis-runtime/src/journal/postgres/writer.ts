// A run's owner holds the advisory lock (run number, epoch) on a connection of its own, so the server knows when it is
// gone. Each write is one statement: a suspended owner never holds a row that its successor needs.

import type { OutboxEntry, RunEnded } from "../events.js";
import { groupCommit, type Row } from "../group-commit.js";
import { outboxEntryOf, type RunWriter } from "../journal.js";
import { ownershipLost } from "../refusals.js";
import { changesStatus, type StoredStatus, statusAfter } from "../stored-status.js";
import type { Query, Session } from "./database.js";

export interface Owned {
  number: number;
  id: string;
  epoch: number;
}

const insertFor = (owned: string): string => `
  WITH owned AS (${owned}),
    entries AS (INSERT INTO espalier.outbox (project, run_id, parcel) SELECT project, id, unnest($6::text[]) FROM owned),
    events AS (
      INSERT INTO espalier.events SELECT $1, seq, $2, at, body
      FROM owned, unnest($3::integer[], $4::bigint[], $5::text[]) AS given (seq, at, body))
  SELECT FROM owned`;

const insert = insertFor("SELECT project, id FROM espalier.runs WHERE number = $1 AND epoch = $2 FOR SHARE");

/** A run that is interrupted stays with its job, so that a worker goes on with it. Any other end frees it. */
const insertWithStatus = insertFor(`
  UPDATE espalier.runs
  SET status = CASE status WHEN 'queued' THEN $9 ELSE $7 END, spend = coalesce($8, spend),
    job = CASE WHEN $7 IN ('running', 'interrupted', 'queued') THEN job END
  WHERE number = $1 AND epoch = $2 RETURNING project, id`);

/** Stores the rows and the outbox entries together, unless the run has a later owner. */
export async function insertRows(
  query: Query,
  run: Owned,
  { rows, entries }: { rows: readonly Row[]; entries?: readonly OutboxEntry[] },
): Promise<void> {
  const events = rows.map(({ event }) => event);
  const values = [
    run.number,
    run.epoch,
    rows.map(({ seq }) => seq),
    rows.map(({ at }) => at),
    events.map((event) => JSON.stringify(event)),
    (entries ?? events.flatMap((event) => outboxEntryOf(event) ?? [])).map((entry) => JSON.stringify(entry)),
  ];
  const changes = events.filter(changesStatus);
  const ended = changes.findLast((event): event is RunEnded => event.type === "run.ended");
  const from = (status: StoredStatus): StoredStatus => changes.reduce(statusAfter, status);
  const written =
    changes.length > 0
      ? await query(insertWithStatus, [
          ...values,
          from("running"),
          ended ? JSON.stringify(ended.spend) : null,
          from("queued"),
        ])
      : await query(insert, values);
  if (written.length === 0) throw ownershipLost(run.id);
}

/** The session must hold the run's lock. */
export async function writerFor(session: Session, run: Owned): Promise<RunWriter> {
  let released = false;
  const query: Query = (text, values) =>
    released ? Promise.reject(ownershipLost(run.id)) : session.query(text, values);
  const [last] = await query<{ seq: number }>("SELECT max(seq) AS seq FROM espalier.events WHERE run = $1", [
    run.number,
  ]);
  const { append, flush } = groupCommit({ runId: run.id, lastSeq: last?.seq ?? 0 }, (rows) =>
    insertRows(query, run, { rows }),
  );
  return {
    epoch: run.epoch,
    append,
    async poll() {
      const [found] = await query<{ cancel: boolean; messages: string[] }>(
        `SELECT cancel_requested AS cancel,
           array(SELECT message FROM espalier.inbox WHERE run = $1 ORDER BY inbox.number) AS messages
         FROM espalier.runs WHERE number = $1 AND epoch = $2`,
        [run.number, run.epoch],
      );
      if (!found) throw ownershipLost(run.id);
      return { cancelRequested: found.cancel, messages: found.messages.map((message) => JSON.parse(message)) };
    },
    async release() {
      await flush();
      released = true;
      await session.close();
    },
  };
}
