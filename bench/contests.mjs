// The rows in which the product meets a peer, the floor or a fixed limit.

import assert from "node:assert/strict";
import { createJiti } from "jiti";
import { installedBytes, peer } from "./install.mjs";
import { espalier, inNewFolder, inRepository, inTurn, perform, program, timed } from "./measure.mjs";
import { resultBytes } from "./programs/work.mjs";
import { atMost, fasterBy, kilobytes, megabytes } from "./targets.mjs";

const [product, floor] = [program("espalier.mjs"), program("floor.mjs")];

const race = (repetitions, work, commands) =>
  inTurn(
    repetitions,
    commands.map((command) => () => perform(command, work)),
  );

const times = (ours, name, theirs) => ({ ours: ours.seconds, name, theirs: theirs.seconds });

/** On Linux a process inherits its parent's peak memory, so this row runs first, while the harness is small. */
async function fanout(repetitions = 5) {
  const work = { shape: "fanout", size: 10_000 };
  const [ours, langgraph] = await race(repetitions, work, [product, peer("langgraph")]);
  const peaks = { ours: ours.peakBytes, name: "LangGraph", theirs: langgraph.peakBytes, unit: megabytes };
  return [fasterBy(2, "Fan-out of 10,000", times(ours, "LangGraph", langgraph)), atMost(1, "Its peak memory", peaks)];
}

async function chain(repetitions = 5) {
  const work = { shape: "chain", size: 1000 };
  const langgraph = peer("langgraph");
  const [ours, loop, functional, bare] = await inTurn(repetitions, [
    () => perform(product, work),
    () => perform(langgraph, work),
    () => perform(langgraph, { ...work, env: { FORM: "functional" } }),
    () => perform(floor, work),
  ]);
  return [
    atMost(1, "Chain of 1,000", times(ours, "LangGraph's loop", loop)),
    atMost(1, "Chain of 1,000", times(ours, "LangGraph's functional API", functional)),
    atMost(2, "Chain of 1,000", times(ours, "Floor", bare)),
  ];
}

/** Smithers takes minutes, so by default it runs once. */
async function trellis(repetitions) {
  const [work, smithers] = [{ shape: "trellis", size: 256 }, peer("smithers")];
  const [ours] = await race(repetitions ?? 5, work, [product]);
  const [theirs] = await race(repetitions ?? 1, { ...work, env: { SMITHERS_LOG_LEVEL: "error" } }, [smithers]);
  return [fasterBy(50, "Trellis, 256 workers", times(ours, "Smithers", theirs))];
}

export async function oneTask(folder) {
  const file = inRepository("bench/programs/one-task.tsx");
  const { seconds, stdout } = await timed([...espalier, "workflow", "run", file, "--json"], { folder });
  assert.equal(JSON.parse(stdout).output.text.length, resultBytes);
  return { seconds };
}

function cli(repetitions = 11) {
  const langgraph = peer("langgraph");
  return inNewFolder(async (folder) => {
    await oneTask(folder);
    const contestants = [() => oneTask(folder), () => perform(langgraph, { shape: "chain", size: 1 })];
    const [ours, theirs] = await inTurn(repetitions, contestants);
    return [atMost(1, "One task by the command, second run", times(ours, "LangGraph", theirs))];
  });
}

function help(repetitions = 21) {
  return inNewFolder(async (folder) => {
    const printing = (command, pattern) => async () => {
      const { seconds, stdout } = await timed(command, { folder });
      assert.match(stdout, pattern);
      return { seconds };
    };
    const contestants = [printing([...espalier, "--help"], /^Usage: espalier/), printing(program("empty.mjs"), /^$/)];
    const [ours, theirs] = await inTurn(repetitions, contestants);
    return [atMost(2.5, "`espalier --help`", times(ours, "Empty script", theirs))];
  });
}

async function stored() {
  const lines = [];
  for (const size of [100, 100_000]) {
    const { storedBytes } = await perform(product, { shape: "fanout", size });
    const figures = { ours: storedBytes / size, name: "Limit", theirs: 2.5 * 1024, unit: kilobytes };
    lines.push(atMost(1, `Stored per task, of ${size.toLocaleString("en")}`, figures));
  }
  return lines;
}

async function install() {
  const figures = { ours: await installedBytes(), name: "Limit", theirs: 250 * 1024 ** 2, unit: megabytes };
  return [atMost(1, "Default install", figures)];
}

/** Each side has a database of its own on one server that syncs, and has created its tables before it is timed. */
async function postgres(repetitions = 5) {
  const commands = [product, peer("dbos")];
  const { startPostgres } = await createJiti(import.meta.url).import("../test-support/postgres/server.ts");
  const server = await startPostgres({ fsync: "on" });
  try {
    const sides = [];
    for (const command of commands) {
      const url = await server.createDatabase();
      const stored = async () =>
        Number((await server.query(url, "SELECT pg_database_size(current_database()) n"))[0].n);
      sides.push((shape, size) => perform(command, { shape, size, env: { DATABASE_URL: url }, stored }));
      await sides.at(-1)("chain", 1);
    }
    const lines = [];
    for (const [shape, title] of Object.entries({ chain: "Chain", fanout: "Fan-out" })) {
      const contestants = sides.map((side) => () => side(shape, 1000));
      const [ours, theirs] = await inTurn(repetitions, contestants);
      lines.push(atMost(1, `${title} of 1,000 on Postgres`, times(ours, "DBOS", theirs)));
    }
    return lines;
  } finally {
    await server.stop();
  }
}

export const contests = { fanout, chain, trellis, cli, help, postgres, stored, install };
