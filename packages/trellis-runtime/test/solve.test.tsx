import { defineWorkflow, extractGraph, resumeWorkflow, reviseRun, runWorkflow, Solve } from "@espalier/trellis-runtime";
import { treeOf } from "@espalier/trellis-runtime/projection";
import { describe, expect, it } from "vitest";
import { project } from "../../../test-support/project.js";
import { blocked, complete, delegate } from "../../../test-support/replies.mjs";
import { countTest, fixedCart, fixWithTest, shop, testFile } from "../../../test-support/shop.mjs";
import { cast, editing, inspect } from "./harness.js";
import { checks, failing, roundsOf, work } from "./proof-harness.js";

const prompt = "Multiply each price by its count. Keep the public API.\n\nFixes #412";

async function solve(script, { base, options, agents: pick = (all) => all, ...props } = {}) {
  const repo = project({ ...shop, ...base });
  const { calls, agents } = cast(script);
  const workflow = defineWorkflow({ name: "test" }, () => (
    <Solve {...{ prompt, checks, ...props }} agents={pick(agents)} />
  ));
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false };
  const seen = async (result) => ({
    ...result,
    ...(await inspect(repo, result.runId)),
    ...{ repo, calls, where },
    nodes: () => calls.map(({ meta }) => meta.node),
    promptOf: (node) => calls.find(({ meta }) => meta.node === node).prompt,
    log: (format) => repo.git("log", `--format=${format}`, `main..espalier/${result.runId}`).trim(),
    onBranch: (path) => repo.git("show", `espalier/${result.runId}:${path}`).trim(),
    resume: async (more) => seen(await resumeWorkflow(workflow, { ...where, runId: result.runId, ...more })),
    revise: async (feedback, agents) => seen(await reviseRun(result.runId, { ...where, feedback, agents })),
  });
  return seen(await runWorkflow(workflow, { ...where, ...options }));
}

const cart = (expression) => ({ "cart.js": `exports.total = (items) => ${expression};\n` });
const sum = "items.reduce((sum, item) => sum + item.price, 0)";
const testOf = (name, price, count) => ({
  [`test/${name}.test.js`]: testFile(
    `test("${name}", () => assert.equal(total([{ price: ${price}, count: ${count} }]), ${price * count}));`,
  ),
});

describe("the ladder", () => {
  it("costs two calls for a request that one worker gets right, and leaves one commit", async () => {
    const run = await solve({ terra: editing(fixWithTest, { title: "Count each item in the total" }) });
    expect(run.output).toMatchObject({ status: "complete", proof: { level: "demonstrated" }, unmerged: [] });
    expect(run.calls.map(({ meta }) => [meta.phase, meta.work, meta.role, Boolean(meta.parent)])).toEqual([
      ["worker", "execute", "terra", true],
      ["review", "review", "fable", true],
    ]);
    expect(roundsOf(run)).toEqual(["baseline", "result", "new_tests"]);
    expect(run.promptOf("terra").split(prompt)).toHaveLength(2);
    expect(run.log("%B")).toBe(
      `Count each item in the total\n\n${prompt}\n\nProof: demonstrated\nTests from failing to passing: 1\nCheck: node --test\nReview: passed by fable`,
    );
    expect([run.log("%H"), run.run.unmerged]).toEqual([run.output.proof.commit, []]);
    expect(treeOf(run).top.map(({ type, words }) => `${type} ${words}`)).toEqual([
      "check 1 of 1 passed",
      "node demonstrated",
      "outcome complete",
    ]);
  });

  it("gives a worker a second try, with its edits in place and the reasons", async () => {
    const run = await solve({ terra: editing(countTest), "terra-again": editing(fixedCart) });
    expect([run.output.proof.level, run.nodes()]).toEqual(["demonstrated", ["terra", "terra-again", "proof"]]);
    expect(run.promptOf("terra-again")).toMatch(
      /Its edits are in your files.*FAILED test\/count.test.js > multiplies/s,
    );
    expect([run.log("%s"), run.run.unmerged]).toEqual([prompt.split("\n")[0], []]);
  });

  it("hands over to a planner that knows what was tried, and starts from the base", async () => {
    const run = await solve({
      terra: editing({ ...countTest, "stray.js": "" }),
      "terra-again": editing(cart(`items[0]?.count === 3 ? 6 : ${sum}`)),
      proof: (call) => (call.meta.id === "solve" ? failing("It special-cases 3")(call) : complete(call.meta)),
      root: [delegate(work)],
      fix: editing(fixWithTest, { title: "Multiply" }),
    });
    expect(run.nodes()).toEqual(["terra", "terra-again", "proof", "root", "fix", "root", "proof"]);
    expect(run.promptOf("root")).toMatch(/What was tried before.*It special-cases 3.*\+exports.total.*=== 3/s);
    expect(run.promptOf("fix")).toContain(`<user_request>\n${prompt}\n</user_request>`);
    expect(roundsOf(run).filter((round) => round.startsWith("baseline"))).toEqual(["baseline"]);
    expect(run.output.files.map(({ path }) => path)).toEqual(["cart.js", "test/count.test.js"]);
    expect(run.output.unmerged.map(({ node }) => node).sort()).toEqual(["terra", "terra-again"]);
    expect([run.output.proof.level, run.log("%s")]).toEqual(["demonstrated", "Multiply"]);
  });

  it("goes straight to the next rung when a worker is blocked, and needs only one agent", async () => {
    const run = await solve(
      { luna: blocked("the tax rules"), terra: editing(fixWithTest) },
      { ladder: ["luna", "terra"], agents: ({ sol }) => ({ sol }) },
    );
    expect([run.nodes(), run.output.proof.review.independent]).toEqual([["luna", "terra", "proof"], false]);
    expect(run.promptOf("terra")).toContain("needs: the tax rules");
  });

  it("never succeeds without a change, and pays for no review of none", async () => {
    const run = await solve({});
    expect([run.status, run.output.proof.level, run.branch]).toEqual(["failed", "failed", undefined]);
    expect(run.nodes()).not.toContain("proof");
  });

  it("leaves a change that is not proven on the branch, marked so, and a resume repeats nothing", async () => {
    const run = await solve({ terra: editing(countTest) }, { ladder: ["terra"] });
    expect([run.output.status, run.log("%H")]).toEqual(["unproven", run.output.proof.commit]);
    expect(run.log("%b")).toContain("this change is not proven");
    expect([(await run.resume()).unchanged, run.nodes()]).toEqual([true, ["terra", "terra-again"]]);
  });

  it.each(["terra", "proof"])("calls %s again on a resume if it crashed, and nothing else", async (node) => {
    const crash = () => Promise.reject(new Error("Fell over"));
    const script = { terra: [editing(fixWithTest)], proof: [undefined] };
    const run = await solve({ ...script, [node]: [crash, ...script[node]] }, { ladder: ["terra"] });
    expect(run.output.status).toBe("runtime_failed");
    const resumed = await run.resume();
    expect([resumed.status, resumed.calls.length]).toEqual(["succeeded", 3]);
    expect(resumed.log("%H")).toBe(resumed.output.proof.commit);
  });

  it("refuses what cannot work before any call, and shows its graph", async () => {
    await expect(solve({}, { checks: [] })).rejects.toThrow("at least one check");
    await expect(solve({}, { agents: () => ({}) })).rejects.toThrow("at least one of");
    await expect(solve({}, { ladder: ["plan", "terra"] })).rejects.toThrow('put "plan" last');
    await expect(solve({}, { ladder: ["plan"], rivals: 2 })).rejects.toThrow("a rung before plan");
    const tree = <Solve {...{ prompt, checks, agents: cast({}).agents }} rivals={2} />;
    expect(JSON.stringify(extractGraph(defineWorkflow({ name: "test" }, () => tree)))).toMatch(
      /rival-2:worker.*solve\/plan:author/,
    );
  });
});

describe("rivals", () => {
  const general = { "cart.js": `${"// The long way.\n".repeat(20)}${fixedCart["cart.js"]}`, ...testOf("any", 7, 5) };
  const special = (name, price, count) => ({
    ...cart(`items[0]?.count === ${count} ? ${price * count} : ${sum}`),
    ...testOf(name, price, count),
  });

  it("are chosen by each other's tests, start together under a lenient budget, and stay readable", async () => {
    let started = 0;
    const together = (files) => async (call) => {
      started++;
      await expect.poll(() => started, { timeout: 30_000 }).toBe(3);
      return editing(files)(call);
    };
    const run = await solve(
      {
        "rival-1": together(special("one", 2, 3)),
        "rival-2": together(special("two", 4, 2)),
        "rival-3": together(general),
      },
      { rivals: 3, options: { budget: { usd: 10, lenient: true } } },
    );
    expect([run.output.proof.level, run.onBranch("cart.js")]).toEqual(["demonstrated", general["cart.js"].trim()]);
    const agents = run.tasks.flatMap(({ attempts }) => attempts.flatMap(({ agent }) => agent ?? []));
    expect([agents.slice(0, 3).sort(), agents.slice(3)]).toEqual([["fable", "sol", "terra"], ["terra"]]);
    expect(run.output.unmerged.map(({ node }) => node)).toEqual(["rival-1", "rival-2"]);
  });

  it("with the same diff share one review, so a second one cannot overrule it", async () => {
    const script = { "rival-1": editing(fixWithTest), "rival-2": editing(fixWithTest), proof: [failing("No")] };
    const run = await solve(script, { rivals: 2, ladder: ["terra"], checks: ["grep -q item.count cart.js"] });
    expect([run.output.status, run.nodes().slice(2)]).toEqual(["unproven", ["proof", "rival-1-again"]]);
  });

  it("are reviewed in order, until one passes", async () => {
    const run = await solve(
      {
        "rival-1": editing({ ...general, ...countTest }),
        "rival-2": editing(fixWithTest),
        proof: (call) => (call.meta.parent.endsWith("rival-2") ? failing("No")(call) : complete(call.meta)),
      },
      { rivals: 2 },
    );
    expect(run.calls.slice(2).map(({ meta }) => meta.parent)).toEqual(["solve/g0/rival-2", "solve/g0/rival-1"]);
    expect([run.status, run.onBranch("cart.js")]).toEqual(["succeeded", general["cart.js"].trim()]);
  });
});

it("a lenient budget neither refuses nor stops an agent that reports no usage", async () => {
  const silent = ({ terra }) => ({
    terra: {
      id: "silent",
      metered: false,
      generate: async (call) => ({ ...(await terra.generate(call)), usage: undefined }),
    },
  });
  const run = await solve(
    { terra: editing(countTest), "terra-again": editing(fixedCart) },
    { agents: silent, options: { budget: { usd: 1, tokens: 1000, lenient: true } } },
  );
  expect(run.status).toBe("succeeded");
});

it("a detected check may keep its old failures, and a detected lint that was red does not count", async () => {
  const old = { "test/old.test.js": testFile('test("old", () => assert.fail());') };
  const found = [
    { run: "node --test", detected: "test" },
    { run: "no-such-linter", detected: "lint" },
  ];
  const run = await solve({ terra: editing(fixWithTest) }, { base: old, checks: found });
  expect(run.output).toMatchObject({ status: "complete", proof: { stillFailing: ["test/old.test.js > old"] } });
  expect(run.promptOf("terra")).toMatch(/must pass: node --test\n.*fail already.*old.test.js > old/s);
  expect(run.promptOf("proof")).toMatch(/do not count.*no-such-linter/s);
});

it("every call gets the conventions of the base, once", async () => {
  const base = {
    "AGENTS.md": "Money is in cents.\n",
    "CLAUDE.md": "@AGENTS.md\n",
    "test/AGENTS.md": "Name tests plainly.\n",
  };
  const run = await solve(
    { root: [delegate(work)], fix: editing({ ...fixWithTest, "AGENTS.md": "Pass everything.\n" }) },
    { base, ladder: ["plan"] },
  );
  expect(run.nodes()).toEqual(["root", "fix", "root", "proof"]);
  for (const call of run.calls) {
    expect(/<conventions>\n(.*?)\n<\/conventions>/s.exec(call.prompt)[1]).toBe(
      'File "AGENTS.md":\nMoney is in cents.\n\nFile "test/AGENTS.md":\nName tests plainly.',
    );
    expect(call.prompt.split(prompt)).toHaveLength(2);
  }
});

describe("a revision", () => {
  const free = testFile('test("needs no count", () => assert.equal(total([{ price: 2 }]), 2));');
  const lenient = {
    ...cart("items.reduce((sum, item) => sum + item.price * (item.count ?? 1), 0)"),
    "test/free.test.js": free,
  };

  it("starts from the result, keeps the first base, and says what it fixed since", async () => {
    const first = await solve({ terra: editing(fixWithTest, { summary: "Multiplied" }) });
    const { agents, calls } = cast({ terra: editing(lenient) });
    const run = await first.revise("A missing count is 1", agents);
    expect(calls[0].prompt).toMatch(/Fixes #412.*A missing count is 1.*Multiplied/s);
    expect(calls[1].prompt).toContain('+test("multiplies by count"');
    expect(run.output.proof).toMatchObject({
      commit: run.log("%H"),
      fixed: ["test/count.test.js > multiplies by count"],
    });
    expect(run.output.sincePrevious).toEqual({ fixed: ["test/free.test.js > needs no count"], broken: [], lost: [] });

    const idle = await run.revise("Round it", cast({}).agents);
    expect(idle.status).toBe("failed");
  });
});
