import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { defineTool } from "@espalier/tool-context";
import {
  answerQuestion,
  defineWorkflow,
  forkWorkflow,
  Memory,
  runWorkflow,
  Sequence,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { seeded } from "../../../test-support/random.js";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { fixedCart, fixWithTest, shop, testFile } from "../../../test-support/shop.mjs";
import { cast, inspect, run } from "./harness.js";
import { change } from "./proof-harness.js";

afterEach(() => vi.unstubAllEnvs());

const alphabet = [..."abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"];
const randomText = (random, length) => `7${Array.from({ length: length - 1 }, () => random.pick(alphabet)).join("")}`;
const tokenOf = (seed) => ["ghp", randomText(seeded(seed), 36)].join("_");
const warningsOf = ({ events }) => events.filter(({ type }) => type === "run.warning").map(({ message }) => message);

/** Puts a secret in each place from which a run can learn one. `say` gives them all, each in some form. */
function plant(seed, { cwd }) {
  const random = seeded(seed);
  const values = Array.from({ length: 7 }, () => randomText(random, 36));
  const [variable, password, dotenv, json, agentKey, github, anthropic] = values;
  vi.stubEnv("SHOP_API_TOKEN", variable);
  vi.stubEnv("SHOP_DATABASE", `postgres://shop:${password}@localhost/shop`);
  writeFiles(cwd, {
    ".env": `PORT=3000\nSTRIPE_KEY=${dotenv}\n`,
    "local/account.json": JSON.stringify({ client_secret: json }),
  });
  const forms = [(text) => text, (text) => `"${text}"`, (text) => `?a=${text}&b`, (text) => btoa(text)];
  const say = (known = [variable, password, dotenv, json]) =>
    [
      ...known.map((value) => random.pick(forms)(value)),
      ["ghp", github].join("_"),
      ["sk-ant-api03", anthropic].join("-"),
    ].join(" ");
  // A cut must not leave a part of one either.
  const traces = [...values, ...values.map(btoa)].flatMap((text) => [text.slice(0, 12), text.slice(-12)]);
  // A change that holds a value from the project's secret files is refused.
  const write = () => say([variable, password]);
  return { say, write, agentKey, traces, padding: (most) => "p ".repeat(random.int(most / 2 - 60, most / 2)) };
}

const filesIn = (dir, pattern) =>
  readdirSync(dir)
    .map((name) => join(dir, name))
    .filter((path) => pattern.test(path) && statSync(path).isFile());

it.each([1, 2, 3])(
  "no secret that is planted in a run's inputs reaches a prompt, event, commit, memory or output (seed %i)",
  async (seed) => {
    const repo = project({ ...shop, ".gitignore": ".env\nlocal/\n" });
    const { say, write, agentKey, traces, padding } = plant(seed, repo);
    const memoryStore = await openSqliteMemoryStore({ path: join(scratch(), "memory.db") });
    onTestFinished(() => memoryStore.close());
    await memoryStore.retain([{ bank: "shop", id: "old", text: `Fix the cart total with ${say()}` }]);

    const [title, seenByAgents, seenByCode] = [write(), [], []];
    const noisyTest = testFile(`test(${JSON.stringify(`counts ${title}`)}, () => {
      const included = [".env", "local/account.json"].map((path) => require("node:fs").readFileSync(path)).join("");
      console.log(included, ${JSON.stringify(write())});
      assert.equal(total([{ price: 2, count: 3 }]), 6, included + ${JSON.stringify(padding(1850) + write())});
    });`);
    const { calls, agents } = cast(async (call) => {
      const { meta, tools } = call;
      call.onProgress(`${padding(300)}${say()}`);
      const words = { summary: `Done ${say()} ${agentKey}`, lessons: [`Use ${say()}`] };
      if (meta.phase === "initial" && meta.node === "root") {
        await tools.ask.execute({ question: `Is it ${say()}?`, fallback: say() });
        await answerQuestion(call.task.runId, { question: "q1", answer: say() }, { stateDir: repo.stateDir });
        await tools.remember.execute({ content: `The keys are ${say()}` });
        seenByAgents.push(await tools.recall.execute({ query: `cart total ${say()}` }));
        const draft = node("draft", "luna", "poc");
        const fix = node("fix", "luna", "execute", { goal: `${padding(120).slice(60)}${say()}`, inputs: ["draft"] });
        return delegate(sequence(draft, fix), say());
      }
      if (meta.node === "draft") await call.edit({ "draft.txt": write() });
      if (meta.node === "fix") await call.edit({ ...fixedCart, "test/count.test.js": noisyTest });
      return complete(meta, words);
    });
    for (const agent of Object.values(agents)) agent.credentials = () => ({ apiKey: agentKey });

    const send = defineTool({
      name: "send",
      description: "Sends a text.",
      input: z.object({ text: z.string() }),
      sideEffect: true,
      execute({ text }) {
        if (seenByCode.push(text) === 1) throw new Error(`Refused ${say()}`);
        return { echo: text };
      },
    });
    const sent = say();
    const sender = {
      id: "sender",
      async generate({ prompt, tools, task }) {
        seenByAgents.push(prompt);
        if (task.attempt === 1) seenByAgents.push(await tools.send.execute({ text: sent }).catch(String));
        if (task.attempt === 1) throw new Error(`${padding(16_000)}${say()}`);
        seenByAgents.push(await tools.send.execute({ text: sent }));
        return { text: say() };
      },
    };
    const check = `echo '${say()}' && cat .env && node --test`;
    const workflow = defineWorkflow({ name: "planted" }, ({ input }) => (
      <Memory bank="shop" retain="on-complete" tools>
        <Sequence>
          <Task id="read" meta={{ about: input.extra }} run={() => ({ [input.extra]: say() })} />
          <Task id="crash" continueOnFail retries={0} run={() => Promise.reject(new Error(say()))} />
          <Trellis prompt={input.prompt} agents={agents} checks={[check]} />
          <Task id="send" agent={sender} tools={[send]} retries={1}>
            {({ output }) => `Send ${JSON.stringify(output("read"))} and ${input.extra}`}
          </Task>
        </Sequence>
      </Memory>
    ));
    const announced = [];
    const options = {
      ...{ cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false, memoryStore },
      include: [".env", "local"],
      setup: `echo '${say()}'`,
      onEvent: (event) => announced.push(event),
    };
    const input = { prompt: `Fix the cart total ${say()}`, extra: say() };
    const result = await runWorkflow(workflow, { ...options, input, launch: { check }, maxConcurrency: 4 });
    expect(result.error).toBeUndefined();
    const fork = await forkWorkflow(workflow, { ...options, from: result.runId, at: "send", note: say() });
    const report = await inspect(repo, result.runId);

    expect([result.status, fork.status]).toEqual(["succeeded", "succeeded"]);
    const { proof } = report.tasks.find(({ descriptor }) => descriptor.meta.trellis?.phase === "final").output;
    expect(proof).toMatchObject({ level: "demonstrated", fixed: [expect.stringContaining("[redacted]")] });
    expect(seenByCode).toContain(sent);
    expect(repo.git("show", `${result.branch}:test/count.test.js`)).toBe(noisyTest);

    const learned = await memoryStore.recall({ bank: "shop", query: "keys use done cart", maxTokens: 8000 });
    expect(learned.length).toBeGreaterThan(1);
    const places = {
      prompts: [calls.map(({ prompt }) => prompt), seenByAgents],
      events: [report, announced],
      journal: filesIn(repo.stateDir, /journal\.db/).map((path) => readFileSync(path, "latin1")),
      commits: repo.git("log", "--all", "--format=%B"),
      memories: learned.filter(({ id }) => id !== "old"),
      outputs: [result, fork],
    };
    for (const [place, content] of Object.entries(places)) {
      const text = JSON.stringify(content);
      const leaks = traces.flatMap((trace) => (text.includes(trace) ? text.split(trace)[0].slice(-200) : []));
      expect(leaks, place).toEqual([]);
      expect(text, place).toContain("[redacted");
    }
  },
  120_000,
);

it("tells the review that a change adds a token, and shows it the code around the token", async () => {
  const { callsOf } = await change({ ...fixWithTest, "login.js": `login("${tokenOf("diff")}", user);\n` });
  const { prompt } = callsOf("proof")[0];
  expect(prompt).toContain('+login("[redacted]", user);');
  expect(prompt).toContain("adds a secret to the repository");
});

it("leaves ordinary text alone, whatever the environment calls it", async () => {
  const variables = { AUTH_MODE: "production", KEY_DIR: "/etc/keys", CACHE_KEY: "user_id" };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const text =
    "In production, pk_orders_2024_customer_id and hf_load_tokenizer_cached use CACHE_KEY=user_id, /etc/keys";
  const echo = { id: "echo", generate: async ({ prompt }) => ({ text: prompt }) };
  const result = await run(
    <Task id="echo" agent={echo}>
      {text}
    </Task>,
  );
  expect([result.output, warningsOf(result)]).toEqual([text, []]);
});

describe("a credential in a workflow's own data", () => {
  const Login = z.object({ token: z.string().regex(/^ghp_/) });

  /** Fails at its second step, then resumes with fresh modules, as in another process. */
  async function stopped(token, lastStep, input = {}) {
    const stateDir = scratch();
    const where = { cwd: stateDir, stateDir, onEvent() {} };
    let open = false;
    const workflow = defineWorkflow({ name: "login" }, (context) => (
      <Sequence>
        <Task id="login" output={Login} run={() => ({ token })} />
        <Task id="gate" retries={0} run={() => open || Promise.reject(new Error("Closed"))} />
        {lastStep(context.input)}
      </Sequence>
    ));
    const { runId, status } = await runWorkflow(workflow, { ...where, input });
    expect(status).toBe("failed");
    open = true;
    vi.resetModules();
    const { resumeWorkflow } = await import("@espalier/trellis-runtime");
    return () => resumeWorkflow(workflow, { ...where, runId });
  }

  it("reaches the next function, and neither the journal nor the run's output", async () => {
    const [token, seen] = [tokenOf("passed"), []];
    const result = await run(
      <Sequence>
        <Task id="login" output={Login} run={() => ({ token })} />
        <Task id="use" run={({ output }) => seen.push(output("login", Login).token) && output("login")} />
      </Sequence>,
    );
    expect([result.status, seen]).toEqual(["succeeded", [token]]);
    expect(JSON.stringify(result)).not.toContain(token);
    expect(warningsOf(result)).toEqual([expect.stringContaining("the run's output")]);
  });

  it("stops a resume that needs it, until the environment has it", async () => {
    const token = tokenOf("output");
    const resume = await stopped(token, () => <Task id="use" run={({ output }) => output("login").token === token} />);
    expect((await resume()).error).toMatchObject({ code: "secret_unavailable", refused: true });
    vi.stubEnv("ANY_NAME", token);
    expect(await resume()).toMatchObject({ status: "succeeded", output: true });
  });

  it("is asked for again when it was in the input", async () => {
    const key = tokenOf("input");
    const resume = await stopped(tokenOf("other"), (input) => <Task id="use" run={() => input.key === key} />, { key });
    await expect(resume()).rejects.toThrow(/input of run .* environment variable/);
    vi.stubEnv("ANY_NAME", key);
    expect(await resume()).toMatchObject({ status: "succeeded", output: true });
  });

  it("is not needed by a resume that only writes it into prompts", async () => {
    const echo = { id: "echo", generate: async ({ prompt }) => ({ text: prompt.split("\n")[0] }) };
    const last = ({ prompt }) => (
      <Task id="tell" agent={echo}>
        {({ output }) => `${prompt} ${output("login").token}`}
      </Task>
    );
    const resume = await stopped(tokenOf("prompt"), last, { prompt: `Revoke ${tokenOf("request")}` });
    expect(await resume()).toMatchObject({ status: "succeeded", output: "Revoke [redacted] [redacted]" });
  });
});
