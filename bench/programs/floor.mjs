// The least that a durable runner can do: bare SQLite, synced, with a write before and a write after each task.

import Database from "better-sqlite3";
import { numbersTo, perform, sumInPool, task, worth } from "./work.mjs";

const db = new Database("floor.db");
db.pragma("journal_mode = WAL");
db.pragma("synchronous = FULL");
db.exec("CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT NOT NULL)");
const insert = db.prepare("INSERT INTO events (body) VALUES (?)");
const insertAll = db.transaction((batch) => {
  for (const { event } of batch) insert.run(JSON.stringify(event));
});

const waiting = [];
function commit() {
  const batch = waiting.splice(0);
  insertAll(batch);
  for (const { resolve } of batch) resolve();
}

/** The writes of one turn of the event loop share a transaction. */
const write = (event) => new Promise((resolve) => waiting.push({ event, resolve }) === 1 && setImmediate(commit));

async function durably(number) {
  await write({ started: number });
  const result = task(number);
  await write({ finished: number, result });
  return result;
}

await perform({
  fanout: (size) => sumInPool(size, durably),
  async chain(size) {
    let last = { number: 0 };
    for (const _ of numbersTo(size)) last = await durably(last.number + 1);
    return worth(last);
  },
});
db.close();
