import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { fix } from "../examples/bill.mjs";
import { bin, setUp } from "../packages/cli/test/harness.js";
import { inOrder, startModelServer } from "../test-support/model-server/index.js";
import { describeWith } from "../test-support/services.js";

const read = (path) => readFileSync(join("examples", path), "utf8");
const demo = Object.fromEntries(
  ["package.json", "src/split.js", "test/split.test.js"].map((path) => [path, read(`demo/repository/${path}`)]),
);
const onBranch = (repo) => repo.git("show", `${repo.git("branch", "--list", "espalier/*").trim()}:${fix.path}`);

const expectations = {
  "fix-bug": (repo, stdout) =>
    expect([onBranch(repo), stdout]).toEqual([fix.text, expect.stringContaining("- No cent of a bill is lost.")]),
  "review-loop": (repo, _, stderr) =>
    expect([onBranch(repo), stderr]).toEqual([fix.text, expect.stringContaining("review (iteration 1)")]),
  research: (_, stdout, stderr) => expect(stderr + stdout).toMatch(/answer-1: finished.*"answer": "It exports split/s),
  "custom-tool": (repo) => expect(readdirSync(join(repo.cwd, "tickets"))).toHaveLength(1),
  "custom-runtime": (repo, stdout) =>
    expect([repo.read(fix.path), stdout]).toEqual([fix.text, expect.stringContaining("complete after 2")]),
};

const proves = (progress) => (repo, stdout, stderr) => {
  expect([onBranch(repo), stdout]).toEqual([fix.text, expect.stringContaining("demonstrated")]);
  expect(stderr).toMatch(progress);
};
/** The tests of the command take these through real agents. */
const offlineOnly = { solve: proves(/luna.*blocked.*terra/s), rivals: proves(/rival-3/), prove: proves(/implement/) };
const all = { ...expectations, ...offlineOnly };

/** Runs the command of an example's README. */
async function runExample(name, { offline, env }) {
  const without = { "espalier.config.mjs": null, "sum.js": null, "sum.test.js": null };
  const repo = setUp({ files: { ...without, ...demo }, env: { EXAMPLES: resolve("examples"), ...env } });
  const [, command] = /```sh\n(.*)\n```/.exec(read(`${name}/README.md`));
  const line = command.replace("OFFLINE=1", offline ? "$&" : "").replace(" espalier ", ` node "${bin}" `);
  const { code, stdout, stderr } = await repo.espalier([line], { command: ["sh", "-c"] });
  expect(code, stderr + stdout).toBe(0);
  all[name](repo, stdout, stderr);
}

describeWith("sandbox")("the example", () => {
  it.each(Object.keys(all))("%s runs offline", (name) => runExample(name, { offline: true }));

  it.each(Object.keys(expectations))(
    "%s runs on a detected HTTP agent, whose model follows the same script",
    async (name) => {
      const { script } = await import(resolve("examples", name === "custom-runtime" ? "fix-bug" : name, "offline.mjs"));
      const server = await startModelServer((turn) => inOrder(...script(turn.prompt))(turn));
      onTestFinished(() => server.close());
      await runExample(name, {
        env: { ANTHROPIC_API_KEY: "sk-dummy-key-for-the-scripted-server", ANTHROPIC_BASE_URL: server.url },
      });
      expect(server.problems).toEqual([]);
      expect(server.requests.length).toBeGreaterThan(0);
    },
  );
});

it("the custom runtime imports only the protocol and the contracts", () => {
  expect(read("custom-runtime/runtime.mjs").match(/(?<=from ").*(?=")/g)).toEqual([
    "@espalier/tool-context",
    "@espalier/trellis-ir",
  ]);
});
