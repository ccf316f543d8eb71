import { setTimeout as sleep } from "node:timers/promises";
import { openPostgresMemoryStore } from "@espalier/memory-core/postgres";
import { openHindsightMemoryStore } from "@espalier/memory-hindsight";
import { openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startHindsight } from "../../../test-support/hindsight/server.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { writeFiles } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { commandScorer } from "../src/index.js";
import { bench, casesNamed, cast } from "./harness.js";

const learning = { memory: { bank: "shop", retain: "on-complete", primers: ["style"] } };
const marksIn = (prompt) => [...new Set(prompt.match(/(?<=was painted in )\S+(?= today)/g))].sort();

/** Each trial leaves its run's id in memory. */
const diarist = () =>
  cast(({ task }) => complete(task.meta.trellis, { summary: `The fence was painted in ${task.runId} today.` }));

async function expectIsolation(given) {
  const { run, memoryStore } = await bench(given);
  await memoryStore.retain([{ bank: "shop", id: "old", text: "Paint the fence with a wide brush." }]);
  await memoryStore.putPrimer({ bank: "shop", id: "style", text: "Fences are green." });
  const before = await memoryStore.list({ bank: "shop" });
  const { agent, agents } = diarist();
  const arms = { baseline: {}, reader: { memory: { bank: "shop", primers: ["style"] } }, one: learning, two: learning };
  const { trials, status } = await run(
    { agents, arms, cases: casesNamed("a", "b"), repetitions: 2 },
    { maxConcurrency: 3 },
  );
  const rerun = await run({ agents, arms: { one: learning } });

  expect([status, trials.length]).toEqual(["succeeded", 16]);
  for (const { runId, arm, repetition, position } of [...trials, ...rerun.trials]) {
    const { prompt } = agent.calls.find(({ task }) => task.runId === runId);
    const earlier = trials.filter((one) => one.arm === arm && one.repetition === repetition && one.position < position);
    expect(marksIn(prompt), runId).toEqual(arms[arm] === learning ? earlier.map((one) => one.runId) : []);
    expect([prompt.includes("wide brush"), prompt.includes("are green")], runId).toEqual(
      Array(2).fill(arm !== "baseline"),
    );
  }
  expect(await memoryStore.list({ bank: "shop" })).toEqual(before);
  expect(await memoryStore.banks()).toEqual(["shop"]);
}

const isolates = "each arm and repetition starts from the one bank, and recalls only what its own sequence learned";

it(isolates, () => expectIsolation());

describeWith("postgres")("on Postgres", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.stop());
  it(isolates, async () => {
    const url = await server.createDatabase();
    await expectIsolation({
      journal: await openPostgresJournal({ url }),
      memoryStore: await openPostgresMemoryStore({ url }),
    });
  });
});

describeWith("hindsight")("on Hindsight", () => {
  let server: Awaited<ReturnType<typeof startHindsight>>;
  beforeAll(async () => {
    server = await startHindsight();
  }, 240_000);
  afterAll(() => server?.stop());
  it(
    isolates,
    () => expectIsolation({ memoryStore: openHindsightMemoryStore({ url: server.url, apiKey: server.apiKey }) }),
    240_000,
  );
});

it("waits for a store that is slow or fails, so that the next case finds what the last one learned", async () => {
  const { run, memoryStore } = await bench();
  const retain = memoryStore.retain.bind(memoryStore);
  let failures = 3;
  memoryStore.retain = async (...args) => {
    await sleep(100);
    if (failures-- > 0) throw new Error("The store is down.");
    return retain(...args);
  };
  const { agent, agents } = diarist();
  let left: unknown;
  const watching = { onProgress: (event) => (left = event.type === "trial.started" ? failures : left) };
  const arms = { one: { memory: { bank: "shop", retain: "on-complete" } } };
  const { trials } = await run({ agents, arms, cases: casesNamed("a", "b") }, { ...watching, keepBanks: true });
  expect(left).toBeLessThan(0);
  expect(marksIn(agent.calls[1].prompt)).toEqual([trials[0].runId]);
  expect(await memoryStore.banks()).toEqual([expect.stringContaining(".one.r1.")]);
});

it("takes the cases in one seeded order for all arms, and in another for each repetition", async () => {
  const { run } = await bench();
  const orders = async (seed) => {
    const { trials } = await run({
      agents: cast().agents,
      seed,
      repetitions: 2,
      arms: { a: {}, b: {} },
      cases: casesNamed(..."pqrs"),
    });
    const order = (arm, round) =>
      trials
        .filter((one) => one.arm === arm && one.repetition === round)
        .map((one) => one.case)
        .join("");
    expect([order("b", 1), order("b", 2)]).toEqual([order("a", 1), order("a", 2)]);
    return [order("a", 1), order("a", 2)];
  };
  const [first, second] = [await orders(1), await orders(2)];
  expect(new Set([...first, ...second]).size).toBeGreaterThan(2);
});

describe("a recall-only arm with nothing to recall", () => {
  it.each([
    [{ bank: "empty" }, /has no memories\. Add some/],
    [{ bank: "shop" }, /tags that the arm lacks, such as team:a/],
    [{ bank: "shop", tags: ["team:a"], recall: false }, /Turn recall on/],
  ])("is refused: %j", async (memory, fix) => {
    const { run, memoryStore, journal } = await bench();
    await memoryStore.retain([{ bank: "shop", id: "a", text: "Use pnpm.", tags: ["team:a"] }]);
    await expect(run({ agents: cast().agents, arms: { baseline: {}, reader: { memory } } })).rejects.toThrow(fix);
    expect(await journal.list()).toEqual([]);
  });
});

describe("hidden tests", () => {
  const secret = "test \"$(cat answer.txt)\" = 'forty-two, and not a word more'\n";
  const scorers = [commandScorer({ name: "hidden", command: "sh check.sh" })];
  const cases = [{ prompt: "Answer", hidden: "secret/check.sh" }];
  const commit = ({ cwd, git }, files) => {
    writeFiles(cwd, files);
    git("add", "-Af");
    git("commit", "-qm", "More");
  };

  it.each([
    ["in the revision", (repo) => commit(repo, { "secret/check.sh": secret }), {}, /in the revision HEAD.*git ignores/],
    [
      "far back in its history, under another name",
      (repo) => {
        commit(repo, { "old.sh": secret });
        commit(repo, { "old.sh": null });
        for (let count = 0; count < 100; count++) repo.git("commit", "-q", "--allow-empty", "-m", "Later");
      },
      {},
      /or its history, as old\.sh/,
    ],
    ["there in an earlier version", (repo) => commit(repo, { "secret/check.sh": "draft" }), {}, /as secret\/check\.sh/],
    ["included in worktrees", () => {}, { options: { include: ["secret"] } }, /copied into every worktree/],
    ["in a prompt", () => {}, { cases: [{ ...cases[0], prompt: `Pass  ${secret}` }] }, /quoted in the case "case-1"/],
    ["in a check", () => {}, { trellis: { checks: [secret] } }, /quoted in the arm "baseline"/],
    ["in memory", () => {}, { memories: [secret], arms: { a: learning } }, /quoted in the memory/],
    ["never run", () => {}, { scorers: [] }, /no scorer runs them/],
    ["missing", () => {}, { cases: [{ prompt: "a", hidden: "nowhere" }] }, /no hidden files at .*nowhere/],
  ])("are refused when %s", async (_, arrange, { options, ...experiment }, message) => {
    const repo = await bench();
    arrange(repo);
    writeFiles(repo.cwd, { "secret/check.sh": secret });
    const { agent, agents } = cast();
    await expect(repo.run({ agents, scorers, cases, ...experiment }, options)).rejects.toThrow(message);
    expect(agent.calls).toEqual([]);
  });

  it("may be committed after their case's revision, unless an arm could learn them from a later case", async () => {
    const repo = await bench();
    commit(repo, { "secret/check.sh": secret });
    const experiment = {
      agents: cast().agents,
      scorers,
      cases: [{ ...cases[0], revision: "HEAD~1" }, { prompt: "Next" }],
    };
    expect((await repo.run(experiment)).status).toBe("succeeded");
    await expect(repo.run({ ...experiment, arms: { a: learning } })).rejects.toThrow(/in the revision HEAD or/);
  });
});
