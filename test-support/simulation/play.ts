// Plays one scenario to its end, as a person would: resuming after each crash, approving, answering.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { answerQuestion, decideApproval, readRun, resumeWorkflow, runWorkflow } from "@espalier/trellis-runtime";
import { journalPath, memoryPath } from "@espalier/trellis-runtime/internal";
import { treeOf as runTreeOf } from "@espalier/trellis-runtime/projection";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { crashedCalls } from "../../packages/trellis-runtime/src/view/resuming.js";
import { seeded } from "../random.js";
import { known } from "./agents.js";
import { failuresOn, stepOf } from "./checks.js";
import { keyOf, Life } from "./life.js";
import { bank, randomWorkflow, settingsFor } from "./workflow.js";

const runId = "one";
const maxLives = 600;

/** What the person does about a run that has ended: what they tell it, and how they resume it. Undefined: nothing. */
function respond(scenario, world, { run, tasks }) {
  const { code } = run.error ?? {};
  if (code === "effect_unknown") {
    const doubts = tasks.flatMap((task) => task.effects ?? []).filter(({ tool }) => tool === "post");
    const outcomeOf = (key) => (world.effects.some((effect) => effect.key === key) ? "happened" : "did-not-happen");
    const named = doubts.filter(({ key }) => run.error.message.includes(key));
    return { options: { unknownEffects: outcomeOf(named[0].key) } };
  }
  if (code === "quota") {
    world.quotaIsBack = true;
    return {};
  }
  const crashed = tasks.filter(
    ({ descriptor, error }) => descriptor.meta.trellis?.phase === "review" && error?.code === "crash",
  );
  if (crashed.some((task) => !world.mendedReviews.has(keyOf(task)))) {
    for (const task of crashed) world.mendedReviews.add(keyOf(task));
    return {};
  }
  // The calls crash in the same way again, so one try is enough.
  if (!world.triedCrashesAgain && crashedCalls(run, runTreeOf({ run, tasks })).length > 0) {
    world.triedCrashesAgain = true;
    return {};
  }
  const { ample } = settingsFor(scenario);
  if (code === "budget_exhausted" && run.budget.usd !== ample.usd) {
    world.requestsBeforeRaise = world.requests;
    return { options: { budget: ample } };
  }
  if (code !== "approval_needed" && code !== "blocked") return undefined;
  const answers = run.questions
    .filter(({ to, answer }) => to === "person" && answer === undefined)
    .map(
      ({ question, text }) =>
        (store) =>
          answerQuestion(runId, { question, answer: `Yes to ${text}` }, store),
    );
  const decisions = run.approvals
    .filter(({ decision }) => !decision)
    .map(({ approval, task }) => {
      const approved = seeded(`${scenario.seed} ${task}`).chance(0.75);
      return (store) => decideApproval(runId, { approval, approved, reason: "Because" }, store);
    });
  return answers.length + decisions.length > 0 ? { tell: [...answers, ...decisions] } : undefined;
}

async function attend(scenario, world, journal) {
  const { maxConcurrency, budget } = settingsFor(scenario);
  let lives = 0;
  const live = async (act) => {
    if (++lives > maxLives)
      throw new Error(`The run does not end. Its latest crash was ${[...world.crashes].slice(-4)}.`);
    const life = new Life(world);
    await life.live((options) => act(options, life));
    return life;
  };
  const count = (type) => world.events.filter((event) => event.type === type).length;

  for (let response = {}; response; response = respond(scenario, world, await readRun(journal, runId))) {
    for (const tell of response.tell ?? []) {
      const once = (options) =>
        tell(options).catch((error) => (/already settled/.test(error.message) ? undefined : Promise.reject(error)));
      while ((await live(once)).dead);
    }
    for (const ended = count("run.ended"); count("run.ended") === ended; ) {
      let result = {};
      await live(async (options, life) => {
        result = await (world.events.length === 0
          ? runWorkflow(randomWorkflow(scenario, life), { ...options, runId, maxConcurrency, budget })
          : resumeWorkflow(randomWorkflow(scenario, life), { ...options, runId, ...response.options }));
      });
      if (result.unchanged) return;
    }
  }
}

function treeOf(cwd, branch) {
  const git = (...args) => execFileSync("git", args, { cwd, env: { PATH: process.env.PATH }, encoding: "utf8" });
  return { files: git("ls-tree", "-r", branch), history: git("log", "--topo-order", "--format=%T %s", branch) };
}

/** Of a run that succeeded: what fails on its final head, among the checks of the proofs that it came to. */
function finalFailures({ cwd, flagDir, proofs }, { run, tasks }) {
  const reached = [...new Set(tasks.map(({ id }) => stepOf(id)))].flatMap((id) => proofs.get(id) ?? []);
  if (run.status !== "succeeded" || reached.length === 0) return [];
  return failuresOn({ cwd, flagDir, branch: run.branch }, reached);
}

/**
 * `crashesAt(point)` is asked at each side of each write, until it has once said yes there. `repo` is copied, not changed.
 * Gives all that the run left behind.
 */
export async function play(scenario, { repo, crashesAt }) {
  const base = mkdtempSync(join(repo.base, "play-"));
  const [cwd, stateDir] = [join(base, "repo"), join(base, "state")];
  if (scenario.git) cpSync(repo.cwd, cwd, { recursive: true });
  else mkdirSync(cwd);
  // Its path is part of a check's command, so every play of the scenario has the same.
  const flagDir = join(repo.base, "flags");
  mkdirSync(flagDir);
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  const memory = await openSqliteMemoryStore({ path: memoryPath(stateDir) });
  const [points, crashes] = [new Set(), new Set()];
  const world = { cwd, stateDir, memory, events: [], calls: [], effects: [], cached: new Set(), requests: 0, crashes };
  Object.assign(world, { flagDir, proofs: new Map(), mendedReviews: new Set() });
  world.crashesAt = (point) => points.add(point) && !crashes.has(point) && crashesAt(point) && crashes.add(point);
  try {
    await memory.retain(known.map((text, index) => ({ bank, id: `known-${index}`, text, timestamp: 0 })));
    await attend(scenario, world, journal);
    const { run, tasks } = await readRun(journal, runId);
    const memories = await memory.list({ bank });
    const versions = await Promise.all(memories.map(({ id }) => memory.history({ bank, id })));
    return {
      ...world,
      run,
      tasks,
      memories,
      corrections: versions.flat(),
      stored: await journal.read(runId),
      undelivered: await journal.undelivered(),
      tree: run.branch && treeOf(cwd, run.branch),
      finalFailures: finalFailures(world, { run, tasks }),
      points: [...points],
      crashes: [...crashes],
    };
  } finally {
    await Promise.all([journal.close(), memory.close()]);
    for (const dir of [base, flagDir]) rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
