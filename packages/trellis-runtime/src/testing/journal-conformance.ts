import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { RunEvent, RunStarted } from "../journal/events.js";
import type { Journal } from "../journal/journal.js";
import { noSpend } from "../journal/spend.js";
import type { Message } from "../journal/steering.js";

/** Two handles on one journal, and a run id that is not in it. */
type Case = (setting: { one: Journal; other: Journal; runId: string }) => Promise<void>;

const started: RunStarted = {
  type: "run.started",
  workflow: "conformance",
  input: { prompt: "Go" },
  cwd: "/",
  maxConcurrency: 1,
  explicitConcurrency: true,
  processTag: "tag",
};
const task = { id: "a", iteration: 0 };
const progress = (text: string): RunEvent => ({ type: "task.progress", ...task, text });
const awkward = ["nul \0", "lone \ud800", "'; DROP TABLE runs; --", "日本語 🌱", "\\u0000", "x".repeat(1_000_000)];

const cases: Record<string, Case> = {
  async "gives events back in order and unchanged"({ one, other, runId }) {
    const writer = await one.create(runId, started);
    const stored = await Promise.all(awkward.map((text) => writer.append(progress(text))));
    assert.deepEqual(await other.read(runId, { after: 1 }), stored);
    assert.deepEqual(
      stored.map(({ seq }) => seq),
      awkward.map((_, index) => index + 2),
    );
    assert.deepEqual(
      stored.map((event) => "text" in event && event.text),
      awkward,
    );
    await writer.release();
  },

  async "refuses an id that is taken or unknown"({ one, other, runId }) {
    for (const unknown of [runId, ...awkward]) assert.equal(await one.get(unknown), undefined);
    await assert.rejects(one.claim(runId), { code: "run_not_found" });
    await assert.rejects(one.read(runId), { code: "run_not_found" });
    await (await one.create(runId, started)).release();
    await assert.rejects(other.create(runId, started), { code: "run_exists" });
  },

  async "has one owner, and calls a run without one interrupted"({ one, other, runId }) {
    const writer = await one.create(runId, started);
    await assert.rejects(other.claim(runId), { code: "run_owned" });
    await writer.append(progress("The refused claim did not fence me"));
    assert.equal((await other.get(runId))?.status, "running");
    await writer.release();
    assert.equal((await other.get(runId))?.status, "interrupted");
    const claims = await Promise.allSettled([one.claim(runId), other.claim(runId)]);
    const owners = claims.flatMap((claim) => (claim.status === "fulfilled" ? claim.value : []));
    await Promise.all(owners.map((owner) => owner.release()));
    assert.equal(owners.length, 1);
  },

  async "fences out an earlier owner"({ one, other, runId }) {
    const old = await one.create(runId, started);
    await old.release();
    const next = await other.claim(runId);
    await assert.rejects(old.append(progress("Late")), { code: "ownership_lost" });
    assert.equal((await next.append(progress("Mine"))).seq, 2);
    assert.ok(next.epoch > old.epoch);
    await next.release();
  },

  async "passes a cancel request to the current owner alone"({ one, other, runId }) {
    const writer = await one.create(runId, started);
    await other.requestCancel(runId);
    assert.equal((await writer.poll()).cancelRequested, true);
    await writer.release();
    const next = await other.claim(runId);
    assert.equal((await next.poll()).cancelRequested, false);
    await next.release();
  },

  async "lists runs newest first, with their status and spend"({ one, other, runId }) {
    await (await one.create(`${runId}-older`, started)).release();
    const writer = await one.create(runId, started);
    const spend = { ...noSpend, usd: 1.5 };
    await writer.append({ type: "run.ended", status: "paused", spend });
    const [summary, ...rest] = await other.list({ limit: 1 });
    assert.deepEqual(
      { ...summary, startedAt: 0 },
      { runId, workflow: started.workflow, input: started.input, status: "paused", spend, startedAt: 0 },
    );
    assert.deepEqual(rest, []);
    await writer.append({ type: "run.resumed", accepted: [], discarded: [] });
    assert.equal((await other.get(runId))?.status, "running");
    await writer.release();
  },

  async "keeps memories until they are delivered"({ one, other, runId }) {
    const entry = (id: string) => ({ store: "store", record: { bank: "bank", id, text: awkward[1] as string } });
    const writer = await one.create(runId, started);
    await writer.append({ type: "task.finished", ...task, status: "succeeded", digest: entry("sent") });
    await writer.append({
      type: "task.finished",
      ...task,
      status: "succeeded",
      digest: { ...entry("held"), held: true },
    });
    await writer.append({ type: "memory.queued", ...task, ...entry("noted") });
    await writer.release();
    const waiting = async () => (await other.undelivered()).filter((found) => found.runId === runId);
    const before = await waiting();
    assert.deepEqual(
      before.map(({ store, record }) => ({ store, record })),
      [entry("sent"), entry("noted")],
    );
    await one.markDelivered(before.slice(0, 1).map(({ number }) => number));
    assert.deepEqual(await waiting(), before.slice(1));
  },

  async "takes one message for each subject, and a fork's events with its first"({ one, other, runId }) {
    const writer = await one.create(runId, started, [progress("Inherited")]);
    const answer = (text: string): Message => ({ type: "question.answered", question: "q1", answer: text });
    assert.deepEqual(
      [await other.post(runId, answer(awkward.join())), await one.post(runId, answer("Second"))],
      [true, false],
    );
    assert.deepEqual((await writer.poll()).messages, [answer(awkward.join())]);
    assert.equal((await writer.append(progress("Own"))).seq, 3);
    await writer.release();
  },

  async "outlines a run by its start and its latest end, if it offers that"({ one, other, runId }) {
    const writer = await one.create(runId, started);
    const ended: RunEvent = { type: "run.ended", status: "failed", spend: noSpend };
    const steps: [RunEvent, number[]][] = [
      [{ type: "task.finished", ...task, status: "succeeded", output: ended }, [1]],
      [ended, [1, 3]],
      [{ type: "run.resumed", accepted: [], discarded: [] }, [1]],
      [ended, [1, 5]],
      [{ type: "pull.refused", message: JSON.stringify(ended) }, [1, 5, 6]],
      [{ type: "run.queued" }, [1]],
    ];
    for (const [event, kept] of steps) {
      const { seq } = await writer.append(event);
      const outline = (await other.read(runId)).filter((stored) => kept.includes(stored.seq));
      if (other.outlines) assert.deepEqual(await other.outlines([runId, randomUUID()]), new Map([[runId, outline]]));
      if (other.lastSeqs) assert.equal((await other.lastSeqs()).get(runId), seq);
    }
    await writer.release();
  },

  async "shares its cache"({ one, other, runId }) {
    assert.equal(await other.readCache(runId), undefined);
    await one.writeCache(runId, { output: 1 });
    await one.writeCache(runId, { output: awkward });
    assert.deepEqual(await other.readCache(runId), { output: awkward });
    assert.ok((await other.cacheKeys()).includes(runId));
  },
};

/** What every `Journal` must do, for any test runner. Each call of `open` gives a new handle on the same storage. */
export function journalConformance(open: () => Promise<Journal>): { name: string; run(): Promise<void> }[] {
  return Object.entries(cases).map(([name, check]) => ({
    name,
    async run() {
      const [one, other] = [await open(), await open()];
      await check({ one, other, runId: randomUUID() }).finally(() => Promise.all([one.close(), other.close()]));
    },
  }));
}
