import { setTimeout as sleep } from "node:timers/promises";
import { AgentError } from "@espalier/tool-context";
import { expect, it } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { seeded } from "../../../test-support/random.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { trellis, untilAborted } from "./harness.js";

function program(random, depth = 0, ids = { next: 0 }) {
  if (depth === 2 || random.chance(0.2))
    return node(`n${ids.next++}`, random.pick(["sol", "fable", "terra", "luna"]), "research");
  const children = Array.from({ length: random.int(1, 3) }, () => program(random, depth + 1, ids));
  return random.pick([sequence, parallel, parallel])(...children);
}

const acts = {
  delegate: (_, random) => delegate(program(random)),
  complete: ({ meta }) => complete(meta),
  block: () => blocked(),
  malformed: (_, random) => random.pick(["", "Sure!", '{"outcome":', '{"a" 1}', { outcome: { tag: "other" } }, [1]]),
  crash: () => Promise.reject(new Error("Crashed")),
  blip: () => Promise.reject(new AgentError({ kind: "transient", message: "Busy", retryAfterMs: 0 })),
  hang: untilAborted,
};
const temperaments = {
  "always delegating": ["delegate"],
  "often malformed": ["delegate", "delegate", "malformed", "complete"],
  crashing: ["delegate", "delegate", "delegate", "crash", "blip", "complete"],
  hanging: ["delegate", "delegate", "delegate", "delegate", "hang", "complete", "block"],
};

/** What an agent does depends on the seed and its task alone. How long it takes depends on `pace`. */
async function randomRun(temperament, seed, { pace = 0, maxConcurrency } = {}) {
  const random = seeded(`${temperament} ${seed}`);
  const limits = {
    maxTotalAuthorTurns: random.int(1, 20),
    maxAuthorGenerations: random.int(1, 4),
    maxAuthorDepth: random.int(1, 4),
  };
  const cap = maxConcurrency ?? random.pick([1, 1, 2, 3, 8]);
  const load = { now: 0, peak: 0 };
  const script = async (call) => {
    load.peak = Math.max(load.peak, ++load.now);
    try {
      const own = seeded(`${seed} ${call.task.id} ${call.task.attempt}`);
      const act = own.pick(
        call.meta.phase === "worker"
          ? [...temperaments[temperament], ...Array(6).fill("complete")]
          : temperaments[temperament],
      );
      if (act !== "hang") await sleep(seeded(`${pace} ${call.task.id}`).int(0, 3));
      return await acts[act](call, own);
    } finally {
      load.now--;
    }
  };
  const dir = scratch();
  const options = temperament === "hanging" ? { timeoutMs: 50 } : {};
  const run = await trellis(script, { repo: { cwd: dir, stateDir: dir }, limits, maxConcurrency: cap, options });
  return { ...run, limits, cap, load };
}

it.each(Object.keys(temperaments))(
  "with %s authors every run ends within its fuel and its cap",
  async (temperament) => {
    let deepest = 0;
    let widest = 0;
    for (let seed = 0; seed < 40; seed++) {
      const { status, output, calls, events, limits, cap, load } = await randomRun(temperament, seed);
      const strong = calls.filter(({ meta }) => meta.role === "sol" || meta.role === "fable");
      const turns = new Set(strong.map((call) => call.task.id)).size;
      const because = `seed ${seed}`;
      expect(status, because).toBe(output.status === "complete" ? "succeeded" : "failed");
      expect(turns, because).toBe(output.fuel.spent);
      expect(turns, because).toBeLessThanOrEqual(limits.maxTotalAuthorTurns);
      for (const { meta } of strong) {
        expect(meta.depth, because).toBeLessThan(limits.maxAuthorDepth);
        expect(meta.generation, because).toBeLessThan(limits.maxAuthorGenerations);
        deepest = Math.max(deepest, meta.depth);
      }
      expect(load.peak, because).toBeLessThanOrEqual(cap);
      let running = 0;
      for (const { type } of events) {
        running += { "task.started": 1, "task.finished": -1, "task.stopped": -1 }[type] ?? 0;
        expect(running, because).toBeLessThanOrEqual(cap);
      }
      expect(running, because).toBe(0);
      widest = Math.max(widest, load.peak);
    }
    // The sample must reach nested authors and real concurrency, or it shows nothing.
    expect(deepest).toBeGreaterThanOrEqual(1);
    expect(widest).toBeGreaterThanOrEqual(3);
  },
);

it("gives the same turns and outcome in any order of scheduling", async () => {
  const trace = ({ calls, output }) => ({
    output,
    turns: calls.map(({ task, meta }) => `${task.id} ${JSON.stringify(meta.fuel)}`).sort(),
  });
  for (let seed = 0; seed < 15; seed++) {
    const serial = await randomRun("crashing", seed, { pace: 1, maxConcurrency: 1 });
    const wide = await randomRun("crashing", seed, { pace: 2, maxConcurrency: 8 });
    expect(trace(wide), `seed ${seed}`).toEqual(trace(serial));
  }
});

it("holds an author that always asks for three more to eight turns, across resumes", async () => {
  const three = delegate(parallel(...["a", "b", "c"].map((id) => node(id, "sol", "plan"))));
  const stop = new AbortController();
  let seen = 0;
  const script = (call) => {
    if (++seen !== 3) return three;
    setImmediate(() => stop.abort());
    return untilAborted(call);
  };
  const run = await trellis(script, { limits: { maxTotalAuthorTurns: 8 }, options: { interrupt: stop.signal } });
  expect(run.status).toBe("interrupted");
  for (let again = 0; again < 2; again++) expect((await run.resume()).output.status).toBe("fuel_exhausted");
  expect(new Set(run.calls.map((call) => call.task.id)).size).toBeLessThanOrEqual(8);
});
