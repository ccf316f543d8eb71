import { AgentError } from "@espalier/tool-context";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { fix } from "../../../test-support/project.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { editing, trellis, untilAborted } from "./harness.js";

const fixAndReview = sequence(node("fix", "luna", "execute"), node("review", "terra", "review", { inputs: ["fix"] }));
const always = (reply) => () => reply;
const crash = () => Promise.reject(new Error("The agent fell over"));

describe("the loop", () => {
  it("delegates, merges, continues and concludes", async () => {
    const run = await trellis({ root: delegate(fixAndReview, "Remember the carry"), fix: editing(fix) });

    expect(run.status).toBe("succeeded");
    expect(run.output).toMatchObject({
      status: "complete",
      restsOn: "agents_word",
      files: [{ path: "sum.js", added: 1, removed: 1 }],
      fuel: { allocated: 32, spent: 2 },
    });
    expect(run.onBranch("sum.js")).toBe(fix["sum.js"]);
    expect(run.callsOf("review")[0].prompt).toContain("+module.exports = (a, b) => a + b;");
    const continuation = run.callsOf("root")[1].prompt;
    for (const fact of [
      "Remember the carry",
      "fix: complete",
      "sum.js (modified, +1 -1)",
      "review: complete, verdict pass",
    ]) {
      expect(continuation).toContain(fact);
    }
    expect(run.run.spend).toMatchObject({ inputTokens: 400, outputTokens: 40, usd: 1 });
  });

  it("writes trusted metadata on every task", async () => {
    const run = await trellis(
      { root: ["not JSON", delegate(node("sub", "fable", "plan"))], sub: delegate(node("look", "luna", "research")) },
      { checks: ["true"] },
    );

    const metas = run.tasks.map((task) => task.descriptor.meta.trellis);
    expect(metas.map(({ phase, node, depth, generation }) => `${phase} ${node} ${depth} ${generation}`)).toEqual([
      "check root 0 0",
      "initial root 0 0",
      "validation root 0 0",
      "repair root 0 0",
      "validation root 0 0",
      "initial sub 1 0",
      "validation sub 1 0",
      "worker look 2 0",
      "settlement look 2 0",
      "continuation sub 1 1",
      "validation sub 1 1",
      "settlement sub 1 0",
      "continuation root 0 1",
      "validation root 0 1",
      "review proof 1 1",
      "check root 0 1",
      "final root 0 1",
    ]);
    for (const meta of metas) {
      expect(meta.limits).toMatchObject({
        maxConcurrency: 4,
        maxTotalAuthorTurns: 32,
        maxAuthorGenerations: 4,
        maxAuthorDepth: 4,
      });
    }
    expect(metas[1]).toMatchObject({
      role: "sol",
      work: "synthesize",
      acceptance: ["goal"],
      fuel: { allocated: 32, remaining: 31 },
    });
    expect(metas[5].fuel).toEqual({ allocated: 26, remaining: 25 });
    expect(metas.at(-1).fuel).toEqual({ allocated: 32, remaining: 27 });
  });

  it("makes no git call for agents that never ask for files", async () => {
    const run = await trellis({ root: delegate(node("look", "luna", "research")) });
    expect(run.status).toBe("succeeded");
    expect(run.run.snapshot).toBeUndefined();
  });

  it("fills and parses outputs.result for the root alone", async () => {
    const run = await trellis(
      {
        root: [
          delegate(node("look", "luna", "research")),
          ({ meta }) => complete(meta),
          ({ meta }) => complete(meta, { result: { count: "3", note: null } }),
        ],
      },
      { outputs: { result: z.object({ count: z.string().transform(Number), note: z.string().optional() }) } },
    );
    expect(run.output.result).toEqual({ count: 3 });
    expect(run.callsOf("root")[2].prompt).toContain("invalid_shape at outcome.result");
    expect(run.callsOf("look")[0].prompt).not.toContain('"result"');
  });

  it.each([
    ["a failed criterion", ({ meta }) => complete(meta, { status: "failed" }), "unproven"],
    ["an unknown criterion", ({ meta }) => complete(meta, { status: "unknown" }), "unproven"],
    ["a blocked root", always(blocked()), "blocked"],
    ["a crash", crash, "runtime_failed"],
    ["prose, twice", always("All done!"), "runtime_failed"],
  ])("fails the run on %s", async (_, script, status) => {
    const run = await trellis(script);
    expect(run).toMatchObject({ status: "failed", output: { status } });
    expect(run.output.reasons).not.toEqual([]);
  });

  it("never merges an author's own edits, even when its work is execute", async () => {
    const run = await trellis({ root: editing(fix) }, { work: "execute" });
    expect(run.branch).toBeUndefined();
    expect(run.output).toMatchObject({
      status: "unproven",
      files: [],
      unmerged: [{ node: "root", files: ["sum.js"] }],
    });
  });
});

describe("repair", () => {
  const illegal = delegate(parallel(node("a", "luna", "plan"), node("b", "luna", "research", { inputs: ["a"] })));

  it("shows all problems, runs nothing of the rejected program, and costs a turn", async () => {
    const run = await trellis({ root: [illegal, delegate(node("c", "luna", "research"))] });
    expect(run.calls.map(({ meta }) => `${meta.node} ${meta.phase}`)).toEqual([
      "root initial",
      "root repair",
      "c worker",
      "root continuation",
    ]);
    expect(run.calls[1].prompt).toMatch(
      /role_cannot_do_work at outcome.root.branches\[0\].role.*\n.*parallel_reference/,
    );
    expect(run.output.fuel.spent).toBe(3);
  });

  it("gives one repair a generation", async () => {
    const run = await trellis(always(illegal));
    expect(run.calls).toHaveLength(2);
    expect(run.output).toMatchObject({ status: "runtime_failed", code: "invalid_subworkflow" });
  });

  it("tells an author on its last turn to answer, with a schema that cannot delegate", async () => {
    const program = delegate(node("look", "luna", "research"));
    const run = await trellis(({ meta }) => (meta.node === "root" ? program : undefined), {
      limits: { maxTotalAuthorTurns: 2 },
    });
    const [first, last] = run.callsOf("root");
    expect([first.schema.safeParse(program).success, last.schema.safeParse(program).success]).toEqual([true, false]);
    expect(last.prompt).toContain("You cannot delegate");
    expect(run.output).toMatchObject({ status: "fuel_exhausted", fuel: { spent: 2 } });
  });
});

describe("settlement", () => {
  it("skips the rest of a sequence, lets siblings go on, and reports every node", async () => {
    const program = parallel(
      sequence(node("crashes", "luna", "research"), node("after", "luna", "research")),
      node("stuck", "terra", "plan"),
      node("hangs", "luna", "research"),
      node("fine", "luna", "research"),
    );
    const run = await trellis(
      { root: delegate(program), crashes: crash, stuck: blocked(), hangs: untilAborted },
      { options: { timeoutMs: 500 } },
    );
    expect(run.callsOf("after")).toEqual([]);
    const heads = run.callsOf("root")[1].prompt.match(/^- .*/gm);
    expect(heads).toEqual([
      "- crashes: runtime_failed (crash)",
      "- after: skipped",
      "- stuck: blocked",
      "- hangs: runtime_failed (timeout)",
      "- fine: complete",
    ]);
  });

  it("keeps the work behind a malformed reply, and none of the correction's", async () => {
    const run = await trellis({
      root: delegate(node("fix", "luna", "execute")),
      fix: [({ edit }) => edit(fix).then(() => "I fixed it."), editing({ "sneaked.js": "1" })],
    });
    expect(run.callsOf("fix")[1]).toMatchObject({ edits: false, meta: { phase: "worker", correction: true } });
    expect(run.callsOf("fix")[1].prompt).toContain("I fixed it.");
    expect(run.output.files.map((file) => file.path)).toEqual(["sum.js"]);
    expect(run.tasks.find((task) => task.id === "trellis/g0/fix:worker").output).toBe("I fixed it.");
  });

  it("ends as invalid_return after one correction, with the change saved", async () => {
    const run = await trellis({
      root: delegate(node("fix", "luna", "execute")),
      fix: [({ edit }) => edit(fix).then(() => "Done."), "Really."],
    });
    expect(run.outcomeOf("fix")).toMatchObject({
      status: "runtime_failed",
      code: "invalid_return",
      change: { merged: false },
    });
    expect(run.branch).toBeUndefined();
  });

  it("looks for named artifacts, however a model spells their paths", async () => {
    const named = async (call) => {
      await call.edit({ "docs/new.md": "Hello" });
      return complete(call.meta, { artifacts: [`${await call.workspace()}/docs/new.md`, "./sum.js:12", "docs/"] });
    };
    const ghost = ({ meta }) => complete(meta, { artifacts: ["ghost.md", "../outside", "/etc/passwd"] });
    const run = await trellis({
      root: delegate(parallel(node("a", "luna", "execute"), node("b", "luna", "research"))),
      a: named,
      b: [ghost, ghost],
    });
    expect(run.outcomeOf("a")).toMatchObject({ status: "complete", artifacts: ["docs/new.md", "sum.js", "docs"] });
    expect(run.outcomeOf("b").rejected.diagnostics.map(({ code }) => code)).toEqual(Array(3).fill("artifact_missing"));
  });

  it("loses no work to long prose, and keeps the packet within 32 KB", async () => {
    const run = await trellis({
      root: delegate(node("fix", "luna", "execute")),
      fix: editing(fix, { summary: "é".repeat(500_000) }),
    });
    expect(run.onBranch("sum.js")).toBe(fix["sum.js"]);
    expect(Buffer.byteLength(run.callsOf("root")[1].prompt)).toBeLessThan(32_000 + 6000);
  });

  it("merges only a complete execute node, and hands any other change on as a patch", async () => {
    const run = await trellis({
      root: [
        delegate(parallel(node("try", "luna", "poc"), node("half", "luna", "execute"))),
        delegate(node("adopt", "terra", "execute", { inputs: ["try", "half"] })),
      ],
      try: editing({ "idea.txt": "an idea\n" }),
      half: editing({ "half.txt": "half\n" }, { status: "failed" }),
    });
    expect(run.outcomeOf("half").status).toBe("unproven");
    expect(run.output.files).toEqual([]);
    expect(run.output.unmerged.map((change) => change.node)).toEqual(["half", "try"]);
    expect(run.callsOf("adopt")[0].prompt).toMatch(
      /patch of try, NOT in your files.*\+an idea.*patch of half.*\+half/s,
    );
  });

  it("refuses a change outside the paths that a node inherits", async () => {
    const run = await trellis({
      root: delegate(node("sub", "sol", "plan", { paths: ["src/a"] })),
      sub: delegate(node("stray", "luna", "execute")),
      stray: editing({ "src/a/in.js": "1", "src/ab/out.js": "1" }),
    });
    expect(run.outcomeOf("stray")).toMatchObject({
      code: "policy_violation",
      summary: expect.stringContaining("src/ab/out.js"),
    });
    expect(run.output.files).toEqual([]);
  });

  it("retries a transient failure at no cost in fuel", async () => {
    const blip = () => Promise.reject(new AgentError({ kind: "transient", message: "Overloaded", retryAfterMs: 1 }));
    const run = await trellis({ root: [blip, blip] }, { limits: { maxTotalAuthorTurns: 1 } });
    expect(run.calls.map((call) => call.task.attempt)).toEqual([1, 2, 3]);
    expect(run.output).toMatchObject({ status: "complete", fuel: { spent: 1 } });
  });
});

describe("parallel writers", () => {
  it.each([["first"], ["second"]])("merge in program order when the %s finishes last", async (slow) => {
    const others = {};
    const gate = new Promise((resolve) => Object.assign(others, { open: resolve }));
    const write = (files) => async (call) => {
      if (call.meta.node === slow) await gate;
      return editing(files)(call);
    };
    const fast = slow === "first" ? "second" : "first";
    const run = await trellis(
      {
        root: delegate(
          parallel(node("first", "luna", "execute"), node("second", "luna", "execute"), node("sub", "sol", "plan")),
        ),
        first: write({ "sum.js": "first\n" }),
        second: write({ "sum.js": "second\n", "also.txt": "1" }),
        sub: delegate(node("third", "luna", "execute")),
        third: editing({ "third.txt": "3" }),
      },
      {
        options: {
          onEvent: (event) =>
            event.type === "task.finished" && event.id.endsWith(`${fast}:settlement`) && others.open(),
        },
      },
    );
    expect(run.onBranch("sum.js")).toBe("first\n");
    expect(run.output.files.map((file) => file.path)).toEqual(["sum.js", "third.txt"]);
    expect(run.outcomeOf("second")).toMatchObject({
      code: "merge_conflict",
      summary: expect.stringContaining("sum.js"),
      change: { merged: false },
    });
    expect(run.outcomeOf("sub").change).toMatchObject({ merged: true, files: [{ path: "third.txt" }] });
  });
});

describe("critical work", () => {
  const criticalExecutionPolicy = {
    allowedCategories: ["protocol_core"],
    allowedPathPrefixes: ["sum.js"],
    maxChangedLines: 4,
  };
  const critical = { category: "protocol_core", invariant: "Sums add", estimatedLines: 2 };
  const root = delegate(
    sequence(
      node("core", "sol", "execute", { critical, paths: ["sum.js"] }),
      node("review", "terra", "review", { inputs: ["core"] }),
      node("after", "luna", "research"),
    ),
  );

  it("costs one turn, cannot delegate, and lands once its review passes", async () => {
    const run = await trellis({ root, core: editing(fix) }, { criticalExecutionPolicy });
    expect(run.callsOf("core")[0].schema.safeParse(root).success).toBe(false);
    expect(run.output.fuel.spent).toBe(3);
    expect(run.onBranch("sum.js")).toBe(fix["sum.js"]);
  });

  it.each([
    ["fails", ({ meta }) => complete(meta, { verdict: "mixed", findings: ["Unsure"] })],
    ["crashes", crash],
  ])("never moves the head when its review %s", async (_, review) => {
    const run = await trellis({ root, core: editing(fix), review }, { criticalExecutionPolicy });
    expect(run.events.filter((event) => event.type === "workspace.advanced")).toEqual([]);
    expect(run.outcomeOf("core")).toMatchObject({ code: "policy_violation", change: { merged: false } });
    expect(run.outcomeOf("after").status).toBe("skipped");
  });

  it("is held to the lines that it really changed", async () => {
    const run = await trellis({ root, core: editing({ "sum.js": "x\n".repeat(300) }) }, { criticalExecutionPolicy });
    expect(run.outcomeOf("core").summary).toContain("301 lines; the limit is 4");
    expect(run.outcomeOf("review").status).toBe("skipped");
  });

  it("is rejected when the reviewing role is the same agent", async () => {
    const run = await trellis({ root }, { criticalExecutionPolicy, ids: { sol: "one", terra: "one" } });
    expect(run.callsOf("root")[1].prompt).toContain("reviewer_not_independent");
    expect(run.callsOf("core")).toEqual([]);
  });
});
