import { experimentOf } from "@espalier/evals/internal";
import type { Budget, RunView } from "@espalier/trellis-runtime";
import {
  count,
  crashedCalls,
  isDecided,
  openApprovals,
  openQuestions,
  type RunTree,
} from "@espalier/trellis-runtime/projection";
import { table } from "./format.js";
import { recheckSteps } from "./recheck-steps.js";

/** The options that double each limit of the run's budget. */
function raisedBudget({ usd, tokens, timeMs }: Budget = {}): string {
  const flags = [
    usd && `--max-usd ${2 * usd}`,
    tokens && `--max-tokens ${2 * tokens}`,
    timeMs && `--max-minutes ${Math.ceil(timeMs / 30_000)}`,
  ];
  return flags.filter(Boolean).join(" ");
}

function resumeSteps(run: RunView, tree: RunTree): string[][] {
  const { runId, error, budget } = run;
  const [waiting] = openApprovals(run);
  if (waiting && error?.code === "approval_needed") {
    return [
      [`espalier approve ${runId} ${waiting.approval}`, "let it go on"],
      [`espalier approve ${runId} ${waiting.approval} --reject "why"`, "turn it down"],
    ];
  }
  const resume = `espalier resume ${runId}`;
  if (error?.code === "effect_unknown") {
    return [
      [`${resume} --unknown-effects happened`, "go on without repeating it"],
      [`${resume} --unknown-effects did-not-happen`, "let it be tried again"],
    ];
  }
  const crashed = crashedCalls(run, tree).length;
  if (crashed > 0) {
    return [
      [resume, `make ${count(crashed, "crashed call")} again, once you have mended the cause`],
      [`${resume} --accept-changes`, "do that with an agent that you have replaced in the config"],
    ];
  }
  if (error?.code !== "budget_exhausted") return [[resume, "go on from here"]];
  const raised = raisedBudget(budget);
  const inFile = (Object(run.launch) as { kind?: string }).kind === "file";
  if (!raised) return [[resume, "go on, once you have raised the Trellis's budget"]];
  return [[`${resume} ${raised}`, `go on with a higher budget${inFile ? "; raise a Trellis's own in the file" : ""}`]];
}

const stepLines = (steps: unknown[]): string[] =>
  table(steps.filter((step) => Array.isArray(step)).map(([command = "", why]) => [command, `# ${why}`]));

export function nextLines(run: RunView, tree: RunTree): string[] {
  if (run.discarded) return [];
  const experiment = experimentOf(run);
  // A trial goes on only with its experiment, and only that knows whether its change is right.
  if (experiment)
    return stepLines([
      [`espalier experiment report ${experiment}`, "see the experiment's results"],
      run.head && [`espalier diff ${run.runId}`, "read the change"],
    ]);
  const { runId, status, head, error } = run;
  const decided = isDecided(run, tree);
  const heard = status !== "succeeded" && (!decided || error?.code === "blocked");
  const question = heard && openQuestions(run).at(-1);
  const isProven = head && status === "succeeded" && tree.outcomes.at(-1)?.outcome.restsOn === "checks";
  const steps = [
    question && [`espalier answer ${runId} ${question.question} "..."`, "answer it"],
    status === "running" && [`espalier logs ${runId} --follow`, "watch it"],
    ...(status !== "running" && status !== "succeeded" && !decided ? resumeSteps(run, tree) : []),
    ...(head && (decided || status === "succeeded") ? recheckSteps(run, tree) : []),
    (status === "failed" || !head) && [`espalier inspect ${runId}`, "see every task"],
    head && [`espalier diff ${runId}`, "read the change"],
    head && status === "succeeded" && [`espalier apply ${runId}`, "bring it into your files"],
    isProven && !run.pull && !run.pullRefusal && [`espalier pr ${runId}`, "open a pull request"],
    run.workflow === "solve" &&
      (decided || status === "succeeded") && [`espalier revise ${runId} "..."`, "say what should be different"],
    head && decided && [`espalier apply ${runId} --force`, "take it although it is not proven"],
  ];
  return stepLines(steps);
}
