import { defineWorkflow, readRun, resumeWorkflow, runWorkflow, Trellis } from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";

export async function inspect({ stateDir }, runId) {
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  try {
    return { ...(await readRun(journal, runId)), events: await journal.read(runId) };
  } finally {
    await journal.close();
  }
}

/** Runs a tree. Runs that are given one `stateDir` share a journal, a cache and a memory. */
export async function run(tree, { stateDir = scratch(), ...options } = {}) {
  const where = { cwd: stateDir, stateDir, onEvent() {}, ...options };
  const workflow = defineWorkflow({ name: "test" }, () => tree);
  const report = async (result) => ({ ...result, ...(await inspect(where, result.runId)) });
  const first = await report(await runWorkflow(workflow, where));
  const { maxConcurrency: _cap, interrupt: _interrupt, budget: _budget, ...again } = where;
  return {
    ...first,
    resume: async (more) => report(await resumeWorkflow(workflow, { ...again, runId: first.runId, ...more })),
  };
}

export const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

/**
 * Agents for the four roles. `script` is a function, or maps a node's id to its reply for each of its turns. A reply
 * may be a function of the call. Where the script has no reply, the agent completes.
 */
export function cast(script, ids = {}) {
  const calls = [];
  const agent = (role) => ({
    id: ids[role] ?? role,
    async generate(request) {
      const meta = request.task.meta.trellis;
      const turn = calls.filter((earlier) => earlier.meta.key === meta.key).length;
      const edit = async (files) => writeFiles(await request.workspace(), files);
      const call = { ...request, meta, edit };
      calls.push(call);
      const planned = typeof script === "function" ? script : [script[meta.node]].flat()[turn];
      const reply = (typeof planned === "function" ? await planned(call) : planned) ?? complete(meta);
      const usage = { inputTokens: 100, outputTokens: 10, usd: 0.25 };
      return typeof reply === "string" ? { text: reply, usage } : { output: reply, usage };
    },
  });
  return { calls, agents: { sol: agent("sol"), fable: agent("fable"), terra: agent("terra"), luna: agent("luna") } };
}

export const editing = (files, more) => async (call) => {
  await call.edit(files);
  return complete(call.meta, more);
};

export async function trellis(script, { repo = project(), ids, options, resuming, ...props } = {}) {
  const { calls, agents } = cast(script, ids);
  const workflow = (changes) =>
    defineWorkflow({ name: "test" }, () => <Trellis prompt="Fix sum" agents={agents} {...props} {...changes} />);
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false };
  const result = resuming
    ? await resumeWorkflow(workflow(), { ...where, runId: resuming })
    : await runWorkflow(workflow(), { ...where, maxConcurrency: props.maxConcurrency ?? 4, ...options });
  const report = await inspect(repo, result.runId);
  return {
    ...result,
    ...report,
    repo,
    calls,
    agents,
    resume: (changes, more) => resumeWorkflow(workflow(changes), { ...where, runId: result.runId, ...more }),
    callsOf: (node) => calls.filter((call) => call.meta.node === node),
    outcomeOf: (node) =>
      report.tasks.findLast(
        ({ descriptor: { meta } }) => meta.trellis.phase === "settlement" && meta.trellis.node === node,
      )?.output,
    onBranch: (path) => repo.git("show", `espalier/${result.runId}:${path}`),
  };
}
