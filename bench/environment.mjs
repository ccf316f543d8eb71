// Measures what a run adds to a project's own tests, how soon it calls an agent, and what ignored files add to a lease.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { cpus, homedir, loadavg } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { openWorkspace, runConfined, viewOf } from "@espalier/workspace";
import { Argument, program } from "commander";
import { generate, languageNames } from "./environment-projects.mjs";
import { espalier, inNewFolder, inRepository, inTurn, median, timed, wholeNumber } from "./measure.mjs";

const sizes = ["small", "large"];
const shown = (seconds) => `${seconds.toPrecision(3)} s`;
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const verdict = (seconds, limit) => `${shown(seconds)} | ${shown(limit)} | ${seconds <= limit ? "met" : "missed"}`;

function write(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

function commitAll(cwd) {
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], {
      cwd,
      env: { PATH: process.env.PATH },
    });
  for (const args of ["init -qb main", "add .", "commit -qm Start"]) git(...args.split(" "));
}

/** Copies packages of this repository, with those that they need, into the project's `node_modules`. */
function install(folder, names) {
  const queue = new Set(names);
  for (const name of queue) {
    const source = inRepository(`node_modules/${name}`);
    if (!existsSync(source)) continue;
    cpSync(source, join(folder, "node_modules", name), { recursive: true });
    const { dependencies, optionalDependencies, bin } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
    for (const needed of Object.keys({ ...dependencies, ...optionalDependencies })) queue.add(needed);
    if (!names.includes(name)) continue;
    mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
    symlinkSync(join("..", name, bin[name]), join(folder, "node_modules/.bin", name));
  }
}

/** The worker writes the fix, and says when its worktree was ready. Every call answers at once. */
const configFor = (fix) => `import { writeFileSync } from "node:fs";
import { complete } from "${pathToFileURL(inRepository("test-support/replies.mjs"))}";
async function generate({ task: { meta: { trellis } }, workspace }) {
  if (trellis.phase === "review") return { output: complete(trellis) };
  const dir = await workspace();
  const summary = String(process.uptime());
  for (const [path, text] of ${JSON.stringify(Object.entries(fix))}) writeFileSync(dir + "/" + path, text);
  return { output: complete(trellis, { summary }) };
}
// Like the built-in agents, it needs no copy of the ignored files, and writes nothing outside its worktree.
const enforcement = () => ({ by: "its script", enforced: ["writes"], advisory: [] });
export default { agents: { terra: { id: "terra", generate, enforcement, confinesCommands: true } } };
`;

/** One proven run, and the seconds that its checks took in each round. A round that was known takes none. */
async function prove(check, where) {
  const job = ["run", "Fix extra", "--check", check];
  const { seconds, stdout } = await timed([...espalier, ...job, "--json"], where);
  const { runId, output } = JSON.parse(stdout);
  assert.equal(output.proof.level, "demonstrated");
  const { tasks } = JSON.parse((await timed([...espalier, "inspect", runId, "--json"], where)).stdout);
  const rounds = tasks.flatMap(({ output: round }) => (round?.on ? round : []));
  return {
    seconds,
    workerStart: Number(output.summary),
    rounds: Object.fromEntries(rounds.map(({ on, durationMs = 0 }) => [on, durationMs / 1000])),
  };
}

async function measureRuns(language, size, repetitions) {
  const { files, fix, check, byHand, packages, tests } = generate(language, size);
  await inNewFolder(async (top) => {
    const [folder, home] = [join(top, "project"), join(top, "home")];
    write(folder, { ...files, "espalier.config.mjs": configFor(fix) });
    install(folder, packages);
    mkdirSync(home);
    const { PATH, JAVA_HOME, RUSTUP_HOME = join(homedir(), ".rustup") } = process.env;
    const GOCACHE = language === "go" ? execFileSync("go", ["env", "GOCACHE"], { encoding: "utf8" }).trim() : undefined;
    const env = { PATH, JAVA_HOME, RUSTUP_HOME, GOCACHE, HOME: home };
    const test = () => timed(["sh", "-c", byHand], { folder, env });
    await test();
    commitAll(folder);

    const samples = [];
    for (let round = 0; round < repetitions; round++) {
      // With a new state folder, the first run has no baseline, no worktree and no copy of the ignored files.
      const where = { folder, env: { ...env, ESPALIER_HOME: join(top, `state-${round}`) } };
      const [hand, unknown, known] = [await test(), await prove(check, where), await prove(check, where)];
      assert(unknown.rounds.baseline > 0 && known.rounds.baseline === 0, "The second run did not know the baseline.");
      samples.push({ hand, unknown, known });
    }
    const hand = median(samples.map((sample) => sample.hand.seconds));
    for (const [baseline, factor] of Object.entries({ unknown: 4, known: 2.5 })) {
      const middle = (pick) => median(samples.map((sample) => pick(sample[baseline])));
      const rounds = Object.keys(samples[0][baseline].rounds).map((on) => [on, middle((run) => run.rounds[on])]);
      const seconds = middle((run) => run.seconds);
      const rest = seconds - rounds.reduce((sum, [, taken]) => sum + taken, 0);
      const parts = [...rounds.filter(([, taken]) => taken > 0), ["the rest", rest]];
      row(
        ...[`${language}, ${tests} tests`, `A run, baseline ${baseline}`, shown(hand)],
        verdict(seconds, factor * hand + 2),
        parts.map(([name, taken]) => `${name.replace("_", " ")} ${shown(taken)}`).join(", "),
      );
    }
  });
}

/** A gigabyte, as 20,000 files of installed packages and 20 large files of data. */
function writeIgnored(folder) {
  const [small, large] = [Buffer.alloc(10_000, "a"), Buffer.alloc(40_000_000, "a")];
  for (let at = 0; at < 20_000; at++) write(folder, { [`node_modules/p${at % 1000}/f${at}.js`]: small });
  for (let at = 0; at < 20; at++) write(folder, { [`data/${at}.bin`]: large });
}

/** Gives a contestant that leases a worktree, and then makes sure that a command there sees the files. */
async function leaser(top, { ignored, opened }) {
  const cwd = join(top, "project");
  write(cwd, { ...generate("vitest", "large").files, ".gitignore": "node_modules\ndata\n" });
  commitAll(cwd);
  if (ignored) writeIgnored(cwd);
  const workspace = await openWorkspace({ cwd, stateDir: join(top, "state") });
  opened.push(workspace);
  const { commit } = await workspace.snapshot({ runId: "bench" });
  const script = ignored ? "test -s node_modules/p0/f0.js && test -s data/0.bin" : "test -s package.json";
  const lease = async () => {
    const start = performance.now();
    const { dir, root, release } = await workspace.lease(commit, { confined: true });
    const seconds = (performance.now() - start) / 1000;
    assert((await viewOf(dir, process.env)).ignored, "Overlays do not work here.");
    const confinement = { writable: [root], network: false };
    assert.equal((await runConfined({ command: "/bin/sh", args: ["-c", script], cwd: dir, confinement })).exitCode, 0);
    await release();
    return { seconds };
  };
  return { first: await lease(), lease };
}

function measureLeases(repetitions) {
  return inNewFolder(async (top) => {
    const opened = [];
    try {
      const bare = await leaser(join(top, "bare"), { ignored: false, opened });
      const full = await leaser(join(top, "full"), { ignored: true, opened });
      const [none, some] = await inTurn(repetitions, [bare.lease, full.lease]);
      const first = `The first lease, which fixes the environment, took ${shown(full.first.seconds)}`;
      row("lease", "A warm lease beside 1 GB", shown(none.seconds), verdict(some.seconds, 2 * none.seconds), first);
    } finally {
      for (const workspace of opened) await workspace.close();
    }
  });
}

/** From the command's start until its first agent has a worktree, beside the baseline's own time. */
function measureStart(repetitions) {
  return inNewFolder(async (top) => {
    const { files, fix, check } = generate("pytest", "small");
    const [folder, home] = [join(top, "project"), join(top, "home")];
    write(folder, { ...files, "AGENTS.md": "Keep it short.\n", "espalier.config.mjs": configFor(fix) });
    for (let at = 0; at < 20_000; at++) write(folder, { [`docs/d${at % 400}/f${at}.txt`]: `${at}\n` });
    mkdirSync(home);
    commitAll(folder);
    const samples = [];
    for (let round = 0; round <= repetitions; round++) {
      // Another variable keeps the run from knowing its baseline.
      const { workerStart, rounds } = await prove(`${check} tests`, {
        folder,
        env: { PATH: process.env.PATH, HOME: home, ROUND: round },
      });
      samples.push(workerStart - rounds.baseline);
    }
    const [first, ...warm] = samples;
    row(
      "start",
      "To the first call, beyond the baseline, with 20,000 files",
      "",
      verdict(median(warm), 1.5),
      `The first run, with no worktree yet, took ${shown(first)}`,
    );
  });
}

const others = {
  lease: (repetitions = 21) => measureLeases(repetitions),
  start: (repetitions = 5) => measureStart(repetitions),
};
const names = [...languageNames, ...Object.keys(others)];
program
  .name("node bench/environment.mjs")
  .addArgument(
    new Argument("[rows...]", "the projects and sizes to measure; by default, all").choices([...names, ...sizes]),
  )
  .option(
    "-n, --repetitions <n>",
    "how often to measure; by default 1 for a run, 5 for a start and 21 for a lease",
    wholeNumber,
  )
  .parse();

const { repetitions } = program.opts();
const chosen = (all) => {
  const named = all.filter((name) => program.args.includes(name));
  return named.length > 0 ? named : all;
};
console.log(`${cpus().length} cores (${cpus()[0].model}), load ${loadavg()[0].toFixed(1)} at the start.\n`);
row("Project", "Measure", "By hand, or beside nothing", "Espalier", "Limit", "Target", "Where the time goes");
console.log(`${"|---".repeat(7)}|`);
for (const name of chosen(names)) {
  for (const size of others[name] ? [""] : chosen(sizes)) {
    try {
      await (size ? measureRuns(name, size, repetitions ?? 1) : others[name](repetitions));
    } catch (error) {
      row(`${name} ${size}`, "Could not be measured", "", "", "", "missed", "");
      console.error(error.message);
      process.exitCode = 1;
    }
  }
}
console.error(`\nThat took ${(process.uptime() / 60).toFixed(1)} minutes.`);
