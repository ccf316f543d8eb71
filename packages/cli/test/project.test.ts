import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { setUp } from "./harness.js";

const workflow = (prompt) => `import { existsSync } from "node:fs";
import { defineWorkflow, Sequence, Task } from "@espalier/trellis-runtime";
import { z } from "zod";

const echo = { id: "echo", generate: async ({ prompt }: { prompt: string }) => ({ text: prompt }) };

export default defineWorkflow({ name: "greet", input: z.object({ prompt: z.string() }) }, (ctx) => (
  <Sequence>
    <Task id="say" agent={echo}>${prompt} {ctx.input.prompt}</Task>
    <Task id="shout" run={({ output }) => {
      if (existsSync("broken")) throw new Error("Still broken");
      return output("say", z.string()).toUpperCase();
    }} />
  </Sequence>
));
`;

describe("a workflow file", () => {
  const args = ["workflow", "run", "flows/greet.tsx", "--prompt", "you", "--run-id", "one"];

  it("is listed, and runs in a project with no node_modules", async () => {
    const repo = setUp({ files: { "flows/greet.tsx": workflow("Hello") } });
    const { stdout } = await repo.espalier(["workflow", "list"]);
    expect(stdout).toMatch(/maxTotalAuthorTurns +1 to 256 \(default 32\).*\nflows\/greet\.tsx\n$/s);
    expect(await repo.json(...args)).toEqual({ runId: "one", status: "succeeded", output: "HELLO YOU" });
    expect(repo.git("status", "--porcelain", "--ignored")).toBe("");
    expect(statSync(join(repo.home, ".local/state/espalier")).mode & 0o077).toBe(0);
  });

  it("that changed is named on resume", async () => {
    const repo = setUp({ files: { "flows/greet.tsx": workflow("Hello"), broken: "" } });
    expect(await repo.espalier(args)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("shout: Still broken"),
    });
    writeFiles(repo.cwd, { "flows/greet.tsx": workflow("Bye"), broken: null });
    expect(await repo.espalier(["resume", "one"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/greet\.tsx has changed.*task "say" has a different prompt/s),
    });
    expect((await repo.json("resume", "one", "--accept-changes")).output).toBe("BYE YOU");
  });

  it("with a Trellis gets the corrected command", async () => {
    const text = `import { defineWorkflow, Trellis } from "@espalier/trellis-runtime";
import config from "./espalier.config.mjs";
export default defineWorkflow({ name: "t" }, () => <Trellis prompt="Go" agents={config.agents} maxConcurrency={2} />);`;
    const repo = setUp({ files: { "t.tsx": text } });
    expect(await repo.espalier(["workflow", "run", "t.tsx"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("espalier workflow run t.tsx --max-concurrency 2"),
    });
    expect(await repo.json("ps")).toEqual([]);
    expect((await repo.espalier(["workflow", "run", "t.tsx", "--max-concurrency", "2"])).code).toBe(0);
  });
});

it("init writes a config that loads, with its comments on or off, and overwrites none", async () => {
  const repo = setUp({ files: { "espalier.config.mjs": null } });
  const finding = async (name) => (await repo.json("doctor")).find((found) => found.name === name);
  await repo.espalier(["init"]);
  expect(await finding("checks")).toMatchObject({ ok: true, detail: "npm test" });

  const uncommented = repo.read("espalier.config.ts").replace(/\/\/ (?![A-Z])/g, "");
  writeFiles(repo.cwd, { "espalier.config.ts": uncommented, ".env.test": "" });
  expect((await finding("config")).ok).toBe(true);
  expect(await finding("agents")).toMatchObject({ ok: false, detail: expect.stringContaining("claude") });
  await repo.espalier(["init"]);
  expect(repo.read("espalier.config.ts")).toBe(uncommented);
});

it("doctor exits 0 only when a run could start", async () => {
  expect(await setUp().espalier(["doctor"])).toMatchObject({ code: 0, stdout: expect.stringContaining("luna: luna") });
  expect(await setUp({ files: { "espalier.config.mjs": null } }).espalier(["doctor"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FIX +agents/),
  });
});
