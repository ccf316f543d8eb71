import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { describe, expect, it } from "vitest";
import { buggy, fix, writeFiles } from "../../../test-support/project.js";
import { shellLine } from "../src/display/format.js";
import { bin, job, mainJob, scriptedConfig, setUp } from "./harness.js";

/** Every file of the checkout and its `.git`, but for objects and our branch. */
function state({ cwd }) {
  const paths = readdirSync(cwd, { recursive: true }).filter(
    (path) => !/^\.git\/(objects|(logs\/)?refs\/heads\/espalier)/.test(path),
  );
  const files = paths.filter((path) => statSync(join(cwd, path)).isFile());
  // The repository's id is all that a run adds to its config.
  const contentOf = (path) => readFileSync(join(cwd, path), "latin1").replace(/\[espalier\]\n\tid = [\w-]+\n$/, "");
  return Object.fromEntries(files.map((path) => [path, createHash("sha1").update(contentOf(path)).digest("hex")]));
}

describe("the main job", () => {
  it("ends with the fix on a branch and a report, and can be read back", async () => {
    const repo = setUp();
    const { code, stdout, stderr } = await repo.espalier(mainJob);
    expect(code, stderr).toBe(0);
    expect(repo.git("show", "espalier/one:sum.js")).toBe(fix["sum.js"]);
    for (const line of [
      /^Run one succeeded: complete/,
      /Criteria\n {2}passed +goal/,
      /Checks\n {2}passed +npm test +\(failed before the work\)/,
      /Files changed\n {2}modified +sum\.js +\+1 -1/,
      /2 author turns; \$0\.25; 5\.0k input/,
      /espalier apply one/,
    ]) {
      expect(stdout).toMatch(line);
    }
    expect(stderr).toMatch(/review \(terra review\): complete, verdict pass/);
    expect(stderr).not.toContain("\x1b");

    expect((await repo.espalier(["ps"])).stdout).toMatch(/one +succeeded +trellis .*\$0\.25 +Fix the bug/);
    expect((await repo.espalier(["diff", "one"])).stdout).toContain("+module.exports = (a, b) => a + b;");
    expect((await repo.espalier(["logs", "one"])).stdout).toContain("npm test passes on the result");
    expect((await repo.espalier(["inspect", "one", "--task", "review"])).stdout).toContain("You are a worker");
    const { run, tasks } = await repo.json("inspect", "one");
    expect(run).toMatchObject({ runId: "one", status: "succeeded", branch: "espalier/one" });
    expect(tasks.at(-1)).toMatchObject({
      descriptor: { meta: { trellis: { phase: "final" } } },
      status: "succeeded",
      output: run.output,
    });
    expect(await repo.json("resume", "one")).toEqual({ runId: "one", status: "succeeded", output: run.output });
    expect(repo.calls()).toHaveLength(5);
  });

  it("passes every input on", async () => {
    const repo = setUp();
    const criticalExecutionPolicy = {
      allowedCategories: ["protocol_core"],
      allowedPathPrefixes: ["src"],
      maxChangedLines: 40,
    };
    const limits = { maxConcurrency: 2, maxAuthorGenerations: 3, maxAuthorDepth: 2, maxTotalAuthorTurns: 9 };
    const input = JSON.stringify({ role: "fable", work: "plan", criticalExecutionPolicy, ...limits });
    const { stdout } = await repo.espalier([
      "workflow",
      "run",
      "trellis",
      "--input",
      input,
      "--max-concurrency",
      "2",
      "--run-id",
      "one",
    ]);
    expect(stdout).toContain("rests on the agents' word");
    const [first] = (await repo.json("inspect", "one")).tasks;
    expect(first.descriptor.meta.trellis).toMatchObject({ role: "fable", work: "plan", limits });
    expect(first.attempts[0].prompt).toMatch(/protocol_core.*Build the requested result and prove it works\./s);
  });

  it("runs the config's checks in the config's folder, and --check where it was typed", async () => {
    const files = { "espalier.config.mjs": scriptedConfig('checks: ["test -f sum.js"]'), "lib/keep.txt": "1" };
    const repo = setUp({ files, plan: { edits: { fix: { "new.txt": "1" } } } });
    const args = [...job, "--check", "test -f new.txt", "--max-concurrency", "4", "--run-id", "one", "--json"];
    const { stdout } = await repo.espalier(args, { cwd: join(repo.cwd, "lib") });
    expect(JSON.parse(stdout).output).toMatchObject({
      status: "complete",
      checks: [{ passed: true }, { passed: true }],
    });
    expect(repo.git("show", "espalier/one:lib/new.txt")).toBe("1");
  });

  it("shows a live tree on a terminal, where a model's text stays text", async () => {
    const summary = "Hi \x1b]0;title\x07\x1b[41mred\x9b2J";
    const repo = setUp({ plan: { delayMs: 400, answers: { root: { summary } } }, env: { TERM: "xterm" } });
    const line = ["sh", "-c", `/bin/stty rows 30 cols 120; ${shellLine([process.execPath, bin, ...mainJob])}`];
    const args = process.platform === "darwin" ? ["-q", "/dev/null", ...line] : ["-qec", shellLine(line), "/dev/null"];
    const { stdout } = await repo.espalier(args, { command: ["script"] });
    const text = stripVTControlCharacters(stdout);
    expect(text).toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] fix +luna execute.*\s+· review +terra review/);
    expect(text).toMatch(/✓ fix +luna execute +[\d.]+m?s, 1\.2k tokens, \$0\.05 +complete/);
    for (const sequence of ["\x1b]", "\x1b[41m", "\x9b"]) expect(stdout).not.toContain(sequence);
  });
});

describe("false success never exits 0", () => {
  const passing = JSON.stringify({ name: "sums", scripts: { test: "true" } });

  it.each([
    ["a worker that only claims it", { edits: { fix: {} } }, /The check "npm test" fails/],
    [
      "a worker that rewrites the test script, which the review is asked to approve",
      { review: false, edits: { fix: { "package.json": passing } }, objection: { to: "pass approves", finding: "No" } },
      /package\.json +not approved/,
    ],
    [
      "a root that reports a failed criterion",
      { answers: { root: { status: "failed" } } },
      /The criterion "goal" is failed/,
    ],
  ])("from %s", async (_, plan, why) => {
    const repo = setUp({ plan });
    const { code, stdout } = await repo.espalier(mainJob);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^Run one failed: unproven/);
    expect(stdout).toMatch(why);
    expect(await repo.espalier(["apply", "one"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(stdout.includes("Files changed\n  None.") ? "nothing to apply" : "--force"),
    });
    expect((await repo.espalier(["resume", "one"])).code).toBe(1);
  });

  it("unless the caller allows changed tests", async () => {
    const repo = setUp({ plan: { review: false, edits: { fix: { "package.json": passing } } } });
    expect(await repo.espalier([...mainJob, "--allow-test-changes"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("allowed by you"),
    });
  });
});

describe("the user's checkout", () => {
  it("is as it was until apply, which adds the change to uncommitted work", async () => {
    const repo = setUp({ files: { "a.txt": "a\n" } });
    writeFiles(repo.cwd, { "a.txt": "stashed\n" });
    repo.git("stash", "-q");
    writeFiles(repo.cwd, { "a.txt": "staged\n" });
    repo.git("add", "a.txt");
    writeFiles(repo.cwd, { "a.txt": "unstaged\n", "untracked.txt": "mine\n", ".env.local": "A=1\n" });
    const before = state(repo);

    const ran = await repo.espalier([...mainJob, "--check", "grep -q unstaged a.txt && test -f untracked.txt"]);
    const notes = /uncommitted edits to a\.txt.*\n.*the branch lacks: untracked\.txt/;
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(notes) });
    for (const text of [ran.stderr, ran.stdout]) expect(text).toContain("are left out of the run: .env.local");
    expect(await repo.espalier(["diff", "one", "--stat"])).toMatchObject({
      stdout: "modified  sum.js  +1 -1\n",
      stderr: expect.stringMatching(notes),
    });
    expect(state(repo)).toEqual(before);

    expect((await repo.espalier(["apply", "one"])).code).toBe(0);
    expect(repo.read("sum.js")).toBe(fix["sum.js"]);
    expect({ ...state(repo), "sum.js": before["sum.js"] }).toEqual(before);
    expect((await repo.espalier(["apply", "one"])).stdout).toContain("already");
  });

  it("is untouched by an apply that conflicts", async () => {
    const repo = setUp({ plan: { parallel: true } });
    await repo.espalier(mainJob);
    writeFiles(repo.cwd, { "sum.js": "module.exports = (a, b) => b + a;\n" });
    const before = state(repo);
    expect(await repo.espalier(["apply", "one"])).toMatchObject({ code: 1, stderr: expect.stringContaining("sum.js") });
    expect(state(repo)).toEqual(before);
  });

  it("takes an unproven change only with --force, and an unmerged one can be read", async () => {
    const repo = setUp({ plan: { parallel: true, answers: { fix: { status: "failed" } } } });
    const { stdout } = await repo.espalier(mainJob);
    const [, command] = stdout.match(/fix \(unproven\) +sum\.js +espalier (.*)/);
    expect((await repo.espalier(command.split(" "))).stdout).toContain("a + b");
    expect((await repo.espalier(["apply", "one", "--force"])).code).toBe(0);
    expect([repo.read("NOTES.md"), repo.read("sum.js")]).toEqual(["Sums add.\n", buggy["sum.js"]]);
  });
});

describe("wrong usage exits 2 before any call", () => {
  const capped = [...job, "--max-concurrency", "4"];
  const config = (text) => ({ "espalier.config.mjs": text });

  it.each([
    [[...job, "--input", '{"maxConcurrency":17}'], {}, /maxConcurrency: .*<=16/],
    [
      [...capped, "--input", '{"maxAuthorGenerations":13,"maxAuthorDepth":9,"maxTotalAuthorTurns":0}'],
      {},
      /<=12.*<=8.*>=1/s,
    ],
    [[...capped, "--input", '{"role":"luna"}'], {}, /role: .*"sol"\|"fable"/],
    [[...capped, "--input", '{"promt":"x"}'], {}, /"promt".*Known keys: prompt/],
    [[...capped, "--input", "{prompt: x}"], {}, /--input, line 1, column 2: this is not JSON/],
    [[...capped, "--check", "npn test"], {}, /no program "npn"/],
    [[...job, "--max-concurrency", "four"], {}, /whole number/],
    [capped, config(null), /claude|codex/i],
    [capped, config("export default { chekcs: [] };"), /espalier\.config\.mjs is not valid.*"chekcs"/s],
    [capped, config("export const agents = {};"), /no default export/],
    [["workflow", "run", "missing.tsx"], {}, /no workflow file/],
    [["inspect", "nothing"], {}, /no run named nothing/],
  ])("for %j", async (args, files, message) => {
    const repo = setUp({ files });
    expect(await repo.espalier(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(repo.calls()).toEqual([]);
  });

  it("outside a repository", async () => {
    const repo = setUp();
    mkdirSync(join(repo.base, "plain"));
    expect(await repo.espalier(capped, { cwd: join(repo.base, "plain") })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("git init"),
    });
  });

  it.each([
    ["an omitted cap", [], 1],
    ["a cap other than the default", ["--max-concurrency=2"], 2],
    ["a cap other than the input's", ["--input", '{"maxConcurrency":3}', "--max-concurrency", "5"], 2],
  ])("for %s, with corrected commands that work as printed", async (_, more, offered) => {
    const repo = setUp();
    const prompt = `Don't "break" $HOME \`now\``;
    const { code, stderr } = await repo.espalier(["workflow", "run", "trellis", "--prompt", prompt, ...more]);
    expect([code, repo.calls()]).toEqual([2, []]);
    const commands = [...stderr.matchAll(/^ {2}espalier (.*)$/gm)].map((match) => match[1]);
    expect(commands).toHaveLength(offered);
    for (const command of commands) {
      expect(
        (await repo.espalier([`${shellLine([process.execPath, bin])} ${command}`], { command: ["sh", "-c"] })).code,
      ).toBe(0);
    }
    expect((await repo.json("ps"))[0].input.prompt).toBe(prompt);
  });
});
