import { failureOf, keep, Recalled, recallBlock, resolvePolicy, tallyOf } from "@espalier/memory-core";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { Memory, Solve } from "@espalier/trellis-runtime";
import { memoryPath } from "@espalier/trellis-runtime/internal";
import { expect, it, onTestFinished } from "vitest";
import { project, scratch } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { cast, run } from "./harness.js";
import { playRuns } from "./many-runs.js";

const policy = { bank: "b", retain: "on-complete" };
const seed = process.env.SEED ?? "lessons";
const solves = Number(process.env.SOLVES ?? 2);

function expectTrueBlocks({ repeats, disproved, ...counts }) {
  if (process.env.SEED || process.env.SOLVES) console.log(seed, counts);
  expect([repeats.slice(0, 1), disproved.slice(0, 1)]).toEqual([[], []]);
  expect(counts.rareShown).toBeGreaterThanOrEqual(0.95 * counts.rareWanted);
}

it("over 300 nights no block repeats a lesson or states a disproved claim, and the rare lesson is found", async () => {
  const store = await openSqliteMemoryStore({ path: memoryPath(scratch()) });
  onTestFinished(() => store.close());
  const config = resolvePolicy(policy);
  const seen = await playRuns({ runs: 300, seed }, async ({ number, request: goal, tries }) => {
    const { block, memories } = await recallBlock({ store, config, query: goal });
    const learner = { config, origin: { run: `run-${number}` }, recalled: new Recalled() };
    learner.recalled.add(block, memories);
    const learned = [];
    for (const { passes, reply } of tries) {
      const { summary: outcome, lessons } = reply(block);
      if (passes) {
        const { records, held } = await keep({ standing: "held", digest: { goal, outcome }, lessons }, learner);
        learned.push(...records, tallyOf(held, learner));
      } else learned.push(failureOf({ goal, approach: outcome, reason: "The check fails." }, learner));
    }
    await store.retain(learned.map((record) => ({ ...record, timestamp: Date.UTC(2026, 0, 1 + number) })));
  });
  expectTrueBlocks(seen);
  for (const count of [seen.failures, seen.corrections, seen.rareWanted]) expect(count).toBeGreaterThan(20);
});

it(`the same holds for ${solves} whole runs of Solve`, { timeout: 60_000 + solves * 10_000 }, async () => {
  const { cwd, stateDir } = project({ "work.txt": "Start\n" });
  const seen = await playRuns({ runs: solves, seed }, async ({ request, tries }) => {
    const { agents } = cast(async ({ meta, prompt, edit }) => {
      if (meta.work === "review") return undefined;
      const { passes, reply } = tries[meta.node === "terra" ? 0 : 1];
      await edit({ "work.txt": passes ? "Good\n" : "Bad\n" });
      return complete(meta, reply(/<memory_context>.*<\/memory_context>/s.exec(prompt)?.[0] ?? ""));
    });
    const tree = (
      <Memory {...policy}>
        <Solve prompt={request} agents={agents} checks={["grep -q Good work.txt"]} ladder={["terra"]} />
      </Memory>
    );
    const { status } = await run(tree, { cwd, stateDir, sandbox: false });
    expect(status).toBe(tries.at(-1).passes ? "succeeded" : "failed");
  });
  expectTrueBlocks(seen);
  expect(seen.blocks).toBeGreaterThanOrEqual(solves);
});
