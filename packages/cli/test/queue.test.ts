import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { nightProject } from "../../../test-support/night/project.mjs";
import { scratch, writeFiles } from "../../../test-support/project.js";
import { eventually, night } from "./night-harness.js";

const statusesOf = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).items.map((item) => [item.runId, item.status]));

describe("the queue", () => {
  it("works through requests that go every way, tells of each once, and sums them up", async () => {
    const repo = night({ config: 'notify: "cat >> $SCRIPT_DIR/notices; exit 1"' });
    await repo.add("one", "write shared.txt: one");
    await repo.add("crash", "CRASH");
    await repo.add("two", "write shared.txt: two");
    await repo.add("hopeless", "HOPELESS");
    await repo.add("ask", "ASK write colour.txt: blue");
    await repo.add("unwanted", "write unwanted.txt: x");
    writeFileSync(join(repo.cwd, "BROKEN"), "What the user does afterwards is no part of these runs");
    expect((await repo.espalier(["ps"])).stdout).toMatch(/^unwanted +queued/m);
    await repo.exits(0, "cancel", "unwanted");
    expect((await repo.json("queue", "list")).items.map(({ runId }) => runId)).toEqual([
      "one",
      "crash",
      "two",
      "hopeless",
      "ask",
    ]);

    const { stdout, stderr } = await repo.exits(1, "queue", "run");
    expect(stdout).toMatch(/^Ready \(2\)\n {2}one .*reviewed.*\$0\.10\n {2}two /);
    expect(stdout).toMatch(/Waiting for you \(1\)\n {2}ask .*\n.*Which colour.*\n {4}espalier answer ask q1/);
    expect(stdout).toMatch(/Failed \(2\)\n {2}crash .*\n {4}The run crashed 2 times.*\n {2}hopeless .*\n {4}\S/);
    expect(stdout).toContain("conflict with each other\n  one and two, in shared.txt\n");
    // The plus is for the calls that crashed.
    expect(stdout).toMatch(new RegExp(`Spend\\n.*\\$${(repo.paid().length * 0.05).toFixed(2)}\\+\\n`));
    expect(stderr).toContain("The config's notify failed for run one. The command ended with 1.");
    const notices = readFileSync(join(repo.base, "notices"), "utf8").trim().split("\n").map(JSON.parse);
    expect(notices.map(({ runId, event }) => `${runId} ${event}`).sort()).toEqual([
      "ask run.needs_person",
      ...["crash", "hopeless", "one", "two"].map((runId) => `${runId} run.ended`),
    ]);

    expect((await repo.exits(1, "queue", "retry", "ask")).stderr).toContain("espalier answer ask q1");
    await repo.exits(0, "answer", "ask", "q1", "Use blue", "--no-resume");
    await repo.exits(0, "queue", "retry", "ask");
    expect(statusesOf(await repo.exits(0, "queue", "run", "--json"))).toEqual({ ask: "succeeded" });
    expect(repo.git("show", "espalier/ask:colour.txt")).toBe("blue\n");
  });

  it("keeps one budget through a kill, pays for no finished call twice, and leaves the rest in the queue", async () => {
    const repo = night();
    for (const [index, words] of ["", "HOLD", "HOLD", ""].entries())
      await repo.add(`r${index}`, `${words} write ${index}.txt: x`);
    const args = ["queue", "run", "--runs", "3", "--max-usd", "0.36", "--json"];
    const first = repo.start(args);
    await eventually(() => repo.calls().some(({ runId }) => runId === "r1")).toBe(true);
    expect((await repo.exits(1, "queue", "run")).stderr).toContain("is working on this project's queue");
    first.child.kill("SIGKILL");
    await first.done;
    repo.release();

    const second = await repo.exits(3, ...args);
    expect(second.stderr).toContain("This goes on with a queue run that was stopped");
    expect(Object.values(statusesOf(second)).sort()).toEqual(["queued", "succeeded", "succeeded", "succeeded"]);
    expect([JSON.parse(second.stdout).spend.usd, repo.paid().length]).toEqual([expect.closeTo(0.3), 6]);
    expect(Object.values(statusesOf(await repo.exits(0, ...args)))).toEqual(["succeeded"]);
    expect(repo.paid().length).toBe(8);
  });

  it("waits for a quota to return, starts nothing meanwhile, and goes on by itself", async () => {
    const repo = night();
    await repo.add("one", "QUOTA write a.txt: a");
    await repo.add("two", "write b.txt: b");
    const done = await repo.exits(0, "queue", "run", "--runs", "1", "--json");
    expect([statusesOf(done), done.stderr]).toEqual([
      { one: "succeeded", two: "succeeded" },
      expect.stringContaining("one met a quota"),
    ]);
    const [refused, next] = repo.calls();
    expect(next.at - refused.at).toBeGreaterThanOrEqual(3000);
  });

  it("stops when its time is up, and keeps the run that was cut short", async () => {
    const repo = night();
    await repo.add("one", "HOLD write a.txt: a");
    expect(statusesOf(await repo.exits(3, "queue", "run", "--max-minutes", "0.05", "--json"))).toEqual({
      one: "queued",
    });
    repo.release();
    expect(statusesOf(await repo.exits(0, "queue", "run", "--json"))).toEqual({ one: "succeeded" });
  });

  it("takes a request's config from its own folder, and starts no run again that could only end as it did", async () => {
    const repo = night();
    const files = Object.entries(nightProject('notify: "echo $ESPALIER_RUN_ID >> $SCRIPT_DIR/notices"'));
    writeFiles(repo.cwd, Object.fromEntries(files.map(([name, text]) => [`sub/${name}`, text])));
    writeFiles(repo.cwd, { "espalier.config.mjs": null });
    const add = (...args) => repo.espalier(["queue", "add", "--run-id", ...args], { cwd: join(repo.cwd, "sub") });
    await add("stray", "STRAY HOLD");
    await add("poor", "write a.txt: a", "--max-usd", "0.07");
    expect((await repo.exits(1, "queue", "run")).stdout).toContain("The run crashed 2 times. It was interrupted");
    expect(readFileSync(join(repo.base, "notices"), "utf8").trim().split("\n").sort()).toEqual(["poor", "stray"]);
    expect((await repo.exits(1, "queue", "retry", "poor")).stderr).toContain("espalier resume poor --max-usd 0.14");
  });

  it("leaves alone the requests of another repository that shares its state folder", async () => {
    const env = { ESPALIER_HOME: scratch() };
    const [one, other] = [night({ env }), night({ env })];
    await one.add("one", "write a.txt: a");
    expect([(await other.json("queue", "list")).items, (await other.json("queue", "run")).items]).toEqual([[], []]);
    expect((await one.json("queue", "list")).items).toHaveLength(1);
  });

  it("refuses a budget that cannot hold, and loses no request", async () => {
    const repo = night({ config: "agents: { terra: { ...agents.terra, priced: false } }" });
    await repo.add("one", "write a.txt: a");
    expect((await repo.exits(2, "queue", "run", "--max-usd", "1")).stderr).toContain("the price of terra is not known");
    expect((await repo.exits(2, "queue", "add", "write", "it")).stderr).toContain('espalier queue add "fix');
    expect([(await repo.json("queue", "list")).items, repo.calls()]).toEqual([
      [{ request: "write a.txt: a", runId: "one", status: "queued" }],
      [],
    ]);
  });
});

it("notify posts to a webhook when a run ends, with no mention in its text, and hides the address when that fails", async () => {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ key: request.headers["x-key"], ...(await json(request)) });
    response.writeHead(500).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}/secret-path`;
  const repo = night({ config: `notify: { url: "${url}", headers: { "x-key": "k" } }` });
  const { stderr } = await repo.exits(0, "run", "<!channel> @all write a.txt: a", "--run-id", "one");
  expect(received).toMatchObject([
    { key: "k", event: "run.ended", runId: "one", status: "succeeded", branch: "espalier/one" },
  ]);
  expect(received[0].text).not.toMatch(/<!|@all/);
  expect([stderr.includes("The webhook answered 500"), stderr.includes("secret-path")]).toEqual([true, false]);
});
