import { randomInt } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { commandAgent } from "../src/index.js";
import { describeWith, dummyKey, failureOf, processes, read, scene, tempFolder, write } from "./harness.js";

const shell = (script, options) => commandAgent({ command: "sh", args: ["-c", script], ...options });

describeWith("sandbox")("commandAgent", () => {
  it("gets a 300 KB prompt with the schema, and its whole output is the reply", async () => {
    const { request, progress } = await scene();
    const prompt = "word ".repeat(60_000);
    const { text } = await commandAgent({ command: "cat" }).generate(request({ prompt }));
    expect(text.startsWith(prompt)).toBe(true);
    expect(JSON.parse(text.split("\n").at(-1))).toMatchObject({ required: ["answer"] });
    expect(progress).toEqual(["running cat"]);
  });

  it("keeps its login and network, and writes only where it may", async () => {
    const { request, home, dir, server } = await scene();
    const outside = tempFolder();
    write(home, { ".claude/login": "login " });
    vi.stubEnv("ESPALIER_DATABASE_URL", "postgres://127.0.0.1/runs");
    const script = `echo a > a; touch ~/.claude/new ${outside}/a; cat ~/.claude/login; printf "$OPENAI_API_KEY $EXTRA$ESPALIER_DATABASE_URL "
      node -e 'fetch("${server.url}").then((response) => console.log(response.status))'`;
    const { text } = await shell(script, { writable: ["~/.claude"], env: { EXTRA: "extra" } }).generate(request());
    expect(text).toBe(`login ${dummyKey} extra 404\n`);
    expect([read(dir, "a"), readdirSync(join(home, ".claude")), readdirSync(outside)]).toEqual([
      "a\n",
      ["login", "new"],
      [],
    ]);
    await shell(`touch ${outside}/a; echo ok`).generate(request({ sandbox: false }));
    expect(readdirSync(outside)).toEqual(["a"]);
  });

  it.each([
    [
      "echo '429 rate limit' >&2; exit 1",
      { kind: "fatal", code: "command_failed", message: expect.stringContaining("429") },
    ],
    ["echo {}; exit 75", { kind: "transient" }],
    ["exit 77", { code: "auth" }],
    ["no-such-program", { code: "setup" }],
    ["true", { code: "empty_reply" }],
    [
      "tr '\\0' '\\n' < /dev/zero",
      { kind: "fatal", code: "output_too_large", message: expect.stringContaining("more than 16 MiB") },
    ],
    ["cat /dev/zero", { code: "output_too_large" }],
    ["head -c 100000000 /dev/zero >&2; echo cause >&2; exit 1", { message: expect.stringMatching(/^.{0,2100}cause/) }],
  ])("classifies by exit code: %s", async (script, expected) => {
    const { request } = await scene();
    expect(await failureOf(shell(script).generate(request()))).toMatchObject(expected);
  });

  it("leaves nothing running after an abort", async () => {
    const { request } = await scene();
    const [sleeper, controller] = [`sleep ${randomInt(1e6, 1e7)}`, new AbortController()];
    const failed = failureOf(
      shell(`sh -c '${sleeper} & wait' & wait`).generate(request({ signal: controller.signal })),
    );
    await vi.waitUntil(() => processes().split("\n").includes(sleeper), { timeout: 60_000 });
    controller.abort(new Error("time is up"));
    expect((await failed).message).toBe("time is up");
    expect(processes()).not.toContain(sleeper);
  });

  it("refuses a missing program and a missing folder", async () => {
    await scene();
    await expect(commandAgent({ command: "absent" }).preflight({ sandbox: false })).rejects.toThrow(
      '"absent" was not found',
    );
    await expect(shell("", { writable: ["~/absent"] }).preflight({ sandbox: false })).rejects.toThrow("does not exist");
  });
});
