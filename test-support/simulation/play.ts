// Plays one scenario to its end, as a person would: resuming after each crash, approving, answering.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import {
  answerQuestion,
  decideApproval,
  journalPath,
  memoryPath,
  readRun,
  resumeWorkflow,
  runWorkflow,
} from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { seeded } from "../random.js";
import { known } from "./agents.js";
import { Life } from "./life.js";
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
      await live((options, life) =>
        world.events.length === 0
          ? runWorkflow(randomWorkflow(scenario, life), { ...options, runId, maxConcurrency, budget })
          : resumeWorkflow(randomWorkflow(scenario, life), { ...options, runId, ...response.options }),
      );
    }
  }
}

function treeOf(cwd, branch) {
  const git = (...args) => execFileSync("git", args, { cwd, env: { PATH: process.env.PATH }, encoding: "utf8" });
  return { files: git("ls-tree", "-r", branch), history: git("log", "--topo-order", "--format=%T %s", branch) };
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
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  const memory = await openSqliteMemoryStore({ path: memoryPath(stateDir) });
  const [points, crashes] = [new Set(), new Set()];
  const world = { cwd, stateDir, memory, events: [], calls: [], effects: [], cached: new Set(), requests: 0, crashes };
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
      points: [...points],
      crashes: [...crashes],
    };
  } finally {
    await Promise.all([journal.close(), memory.close()]);
    rmSync(base, { recursive: true, force: true, maxRetries: 3 });
  }
}
