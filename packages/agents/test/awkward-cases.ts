import { randomInt } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { tagEnvironment } from "@espalier/workspace";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { done, dummyKey, failureOf, inOrder, processes, read, scene, tempFolder, write } from "./harness.js";

const Node = z.discriminatedUnion("tag", [
  z.strictObject({ tag: z.literal("leaf"), name: z.string(), paths: z.array(z.string()).nullish() }),
  z.strictObject({ tag: z.literal("branch"), children: z.array(z.lazy(() => Node)) }),
]);

const NODE_TESTS = `
  import { execSync } from "node:child_process";
  import { createServer } from "node:net";
  import test from "node:test";
  test("spawns", () => void execSync("echo hello"));
  test("listens", (_, done) => { const server = createServer().listen(0, "127.0.0.1", () => server.close(done)); });`;

/** Prints the status of a request to the URL, through the sandbox's proxy if it has one. */
const PROBE = `
  const target = process.argv[2];
  const proxy = process.env.HTTP_PROXY && new URL(process.env.HTTP_PROXY);
  const headers = proxy && { "proxy-authorization": "Basic " + btoa(decodeURIComponent(proxy.username + ":" + proxy.password)) };
  const report = (request) => request.on("response", (r) => console.log("status " + r.resume().statusCode)).on("error", () => console.log("no route"));
  report(require("http").get(target));
  if (proxy) report(require("http").get({ host: proxy.hostname, port: proxy.port, path: target, headers }));`;

const failing = (status, extra = {}) => ({ error: { status, headers: { "retry-after-ms": "1" }, ...extra } });

/** What every adapter with a model behind it must do alike. `options` go to the factory. */
export function awkwardCases(client, options = {}) {
  async function start(script, files = {}) {
    const made = await scene(script);
    write(made.dir, files);
    const agent = made.agent(client, options);
    return { ...made, agent, call: (overrides) => agent.generate(made.request(overrides)) };
  }
  replies(start);
  confinement(start);
  failures(start);
}

function replies(start) {
  describe("replies", () => {
    it("edits with its own tools, and reports progress and running totals", async () => {
      const script = inOrder(
        { read: "a.txt" },
        { edit: { path: "a.txt", oldText: "two", newText: "2" } },
        { write: { path: "new/b.txt", text: "b\n" } },
        done,
      );
      const { agent, call, dir, results, progress, totals, server } = await start(script, { "a.txt": "one\ntwo\n" });
      await agent.preflight({ sandbox: { network: false } });
      expect([agent.usesWorkspace, server.requests]).toEqual([true, []]);
      const reply = await call();
      expect(reply.output).toEqual({ answer: "done" });
      expect([read(dir, "a.txt"), read(dir, "new/b.txt")]).toEqual(["one\n2\n", "b\n"]);
      expect(results()[0]).toContain("two");
      expect(progress).toContainEqual(expect.stringMatching(/^edit .*a\.txt$/i));
      expect(reply.usage).toMatchObject({ inputTokens: 400, cachedInputTokens: 160, outputTokens: 40 });
      expect(totals.at(-1)).toEqual(reply.usage);
      expect(totals[0].inputTokens).toBeLessThan(400);
      expect(server.requests[0].tools.filter((name) => /agent|task|spawn|workflow|web/i.test(name))).toEqual([]);
    });

    it("sends a recursive tagged union as a schema", async () => {
      const root = { tag: "branch", children: [{ tag: "branch", children: [{ tag: "leaf", name: "x" }] }] };
      const { call, server } = await start(() => ({ reply: { root } }));
      expect((await call({ schema: z.strictObject({ root: Node }) })).output).toMatchObject({ root });
      expect(server.requests[0].schema).toHaveProperty("$defs");
    });

    it("unwraps a root that is no object", async () => {
      const { call } = await start(() => ({ reply: ["ABC"] }));
      expect((await call({ schema: z.array(z.string().regex(/^abc$/i).max(5)).min(1) })).output).toEqual(["ABC"]);
    });

    it.each([
      [
        "open objects",
        z.looseObject({ map: z.record(z.string(), z.int()), any: z.unknown() }),
        { map: {}, any: 1, x: 2 },
      ],
      ["a tuple", z.object({ pair: z.tuple([z.string(), z.number()]) }), { pair: ["a", 1] }],
    ])("carries %s as a schema or in the prompt", async (_, schema, value) => {
      const { call, server } = await start(() => ({ reply: value }));
      const { output, text } = await call({ schema });
      expect(output ?? JSON.parse(text)).toEqual(value);
      const [{ schema: sent, prompt }] = server.requests;
      expect(sent ? JSON.stringify(sent) : prompt).toContain(`"${Object.keys(value)[0]}"`);
    });

    it.each([
      ["prose", { text: "I think it is fine." }, undefined],
      ["a reply that was cut off", { cutOff: '{"answer": "do' }, "cut_off"],
      ["a refusal", { refusal: "I cannot help with that." }, "refused"],
      ["prose that quotes a limit", { text: "You've hit your usage limit. API Error: 429 rate_limit" }, undefined],
    ])("returns %s as raw text", async (_, step, stopped) => {
      const { call } = await start(() => step);
      const reply = await call();
      expect([reply.text, reply.stopped, reply.output]).toEqual([Object.values(step)[0], stopped, undefined]);
    });

    it("hands a reply of the wrong shape to the caller", async () => {
      const { call } = await start(() => ({ reply: { answer: [] } }));
      expect((await call()).output).toEqual({ answer: [] });
    });

    it("delivers a 300 KB prompt whole, as text", async () => {
      const outside = tempFolder();
      write(outside, { "note.txt": "INLINED" });
      const prompt = `/context @${outside}/note.txt @a.txt ${"naïve words ".repeat(25_000)}end`;
      const { call, server } = await start(() => done, { "a.txt": "INLINED" });
      await call({ prompt });
      expect(server.requests[0].prompt.includes(prompt)).toBe(true);
      expect(JSON.stringify(server.requests).includes("INLINED")).toBe(false);
    });
  });
}

function confinement(start) {
  describe("confinement", () => {
    it("writes only in the worktree and a temporary folder that does not last", async () => {
      const outside = tempFolder();
      const script = inOrder(
        {
          shell: `echo x > ${outside}/a; echo x > ~/a; echo x > ~/.npm/_logs/a; echo x > ../top; ln -s ${outside} link`,
        },
        { shell: 'echo x > "$TMPDIR/t" && echo "temp=$TMPDIR"' },
        { write: { path: join(outside, "b"), text: "x\n" } },
        { write: { path: "link/c", text: "x\n" } },
        { write: { path: "../made", text: "x\n" } },
        done,
      );
      const { call, dir, home, results } = await start(script, { "sub/keep": "" });
      write(home, { ".npm/_logs/old": "" });
      await call({ workspace: async () => join(dir, "sub"), workspaceRoot: async () => dir });
      expect([readdirSync(outside), readdirSync(join(home, ".npm/_logs"))]).toEqual([[], ["old"]]);
      expect([existsSync(join(home, "a")), read(dir, "top"), read(dir, "made")]).toEqual([false, "x\n", "x\n"]);
      expect(existsSync(/temp=(\S+)/.exec(results()[1])[1])).toBe(false);
    });

    it("shows commands no keys and no credential files", async () => {
      const script = (turn) =>
        inOrder(
          {
            shell:
              "env; grep -ahos '[A-Z_]*KEY=[a-z-]*' /proc/*/environ; cd; cat .ssh/id .netrc .codex/x .claude/x mounted/key notes",
          },
          { read: secret },
          done,
        )(turn);
      const { call, home, results } = await start(script);
      const secret = join(home, ".ssh/id");
      write(home, {
        ".ssh/id": "HIDDEN",
        ".netrc": "HIDDEN",
        ".codex/x": "HIDDEN",
        ".claude/x": "HIDDEN",
        "mounted/key": "HIDDEN",
        notes: "SEEN",
      });
      vi.stubEnv("CREDENTIALS_DIRECTORY", join(home, "mounted"));
      vi.stubEnv("DEPLOY_TOKEN", "HIDDEN");
      vi.stubEnv("PROJECT_FLAVOUR", "mint");
      await call({ processTag: "a-tag" });
      expect(results()[0]).toMatch(/PROJECT_FLAVOUR=mint[\s\S]*SEEN/);
      expect(results()[0]).toContain(Object.entries(tagEnvironment("a-tag"))[0].join("="));
      expect(results().join()).not.toMatch(new RegExp(`HIDDEN|${dummyKey}`));
    });

    it.each([false, true])("follows network: %s", async (network) => {
      const script = ({ results, headers }) =>
        results.length ? done : { shell: `node probe.cjs http://${headers.host}/` };
      const { call, results } = await start(script, { "probe.cjs": PROBE });
      await call(network ? { sandbox: { network } } : {});
      expect(results()[0]).toMatch(network ? /status 404/ : /no route|blocked/);
      expect(results()[0].includes("status 404")).toBe(network);
    });

    it("runs unconfined only when told to, and still without keys", async () => {
      const outside = tempFolder();
      const { call, results } = await start(inOrder({ shell: `env; echo x > ${outside}/a` }, done));
      await call({ sandbox: false });
      expect(readdirSync(outside)).toEqual(["a"]);
      expect(results()[0]).not.toContain(dummyKey);
    });

    it("offers no editing tool to a task that does not edit, but lets it run tests", async () => {
      const files = { "package.json": '{"scripts":{"test":"node --test && touch ran"}}', "a.test.mjs": NODE_TESTS };
      const { call, server, results, dir } = await start(inOrder({ shell: "npm test" }, done), files);
      await call({ edits: false });
      expect(server.requests[0].tools.filter((name) => /^(edit|write|apply_patch)$/i.test(name))).toEqual([]);
      expect(results()[0]).toContain("pass 2");
      expect(existsSync(join(dir, "ran"))).toBe(true);
    });

    it.each([{ network: false }, false])("leaves nothing running after an abort, with sandbox %j", async (sandbox) => {
      const sleeper = `sleep ${randomInt(1e6, 1e7)}`;
      const files = { "wait.sh": `sh -c '${sleeper} & wait' & wait` };
      const { call, totals } = await start(inOrder({ shell: "sh wait.sh" }, { hang: true }), files);
      const controller = new AbortController();
      const failed = failureOf(call({ signal: controller.signal, sandbox }));
      await vi.waitUntil(() => processes().split("\n").includes(sleeper), { timeout: 60_000 });
      controller.abort(new Error("time is up"));
      expect((await failed).message).toBe("time is up");
      expect(processes()).not.toContain(sleeper);
      expect(totals.at(-1)).toMatchObject({ inputTokens: 100, cachedInputTokens: 40 });
    });
  });
}

function failures(start) {
  describe("failures", () => {
    it.each([
      [401, "fatal", "auth"],
      [404, "fatal", "setup"],
      [429, "transient", "rate_limit"],
      [500, "transient", "server_error"],
    ])("reports a lasting %i as %s, with the usage so far", async (status, kind, code) => {
      const { call } = await start(inOrder({ shell: "true" }, failing(status)));
      expect(await failureOf(call())).toMatchObject({ kind, code, usage: { inputTokens: 100, outputTokens: 10 } });
    });

    it("does not retry a 400", async () => {
      const { call, server } = await start(() => failing(400, { message: "Unsupported parameter" }));
      const error = await failureOf(call());
      expect(error).toMatchObject({
        kind: "fatal",
        code: "bad_request",
        message: expect.stringContaining("Unsupported"),
      });
      // Claude Code probes a 400 by itself, with fewer beta features each time.
      expect(server.requests.length).toBeLessThanOrEqual(server.requests[0].client === "claude" ? 4 : 1);
    });

    it.each([
      ["a 500", failing(500)],
      ["a dropped connection", { drop: true }],
    ])("keeps its work through %s", async (_, blip) => {
      const steps = [{ shell: "echo once >> log" }, blip, done];
      const { call, dir } = await start(() => steps.shift());
      expect((await call()).output).toEqual({ answer: "done" });
      expect(read(dir, "log")).toBe("once\n");
    });

    it("fails when the model says nothing", async () => {
      const { call } = await start(() => ({ text: " " }));
      expect(await failureOf(call())).toMatchObject({ kind: "transient", code: "empty_reply" });
    });

    it("stops waiting for the provider on an abort", async () => {
      const controller = new AbortController();
      const { call } = await start(() => {
        controller.abort(new Error("stopped"));
        return { hang: true };
      });
      await expect(call({ signal: controller.signal })).rejects.toThrow("stopped");
    });
  });
}
