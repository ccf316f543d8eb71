import { type CheckResult, listPaths } from "@espalier/trellis-ir";
import type { Budget, RunReport, RunView, Spend, TrellisOutcome } from "@espalier/trellis-runtime";
import { type Colors, compact, cost, count, duration, fileLines, table, totalTokens } from "./format.js";
import { finalOutcomeOf } from "./outputs.js";
import { approvalLines, questionLines } from "./steering.js";
import { oneLine, plain } from "./terminal.js";

const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`.trimEnd());
const prose = (text: string): string[] => plain(text).trim().split("\n");

function first(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `and ${lines.length - most} more`] : lines;
}

type Section = [title: string, lines: string[]];

function criteriaLines({ acceptance = [] }: TrellisOutcome): string[] {
  return table(acceptance.map(({ status, id, evidence }) => [status, oneLine(id), oneLine(evidence.join("; "), 160)]));
}

function checkLines({ checks, baseline, withOriginalTests, restsOn }: TrellisOutcome): string[] {
  if (restsOn === "agents_word") return ["None was given, so this result rests on the agents' word."];
  const word = (check: CheckResult | undefined): string => (check?.passed ? "passed" : "failed");
  return checks.flatMap((check, index) => {
    const original = withOriginalTests ? `; ${word(withOriginalTests[index])} with the original tests` : "";
    const output = check.passed
      ? []
      : prose(check.output)
          .slice(-12)
          .map((line) => `  | ${line.slice(0, 200)}`);
    return [
      `${word(check)}  ${oneLine(check.command)}  (${word(baseline[index])} before the work${original})`,
      ...output,
    ];
  });
}

function testChangeLines({ testChanges }: TrellisOutcome): string[] {
  const approval = (by: string | undefined): string =>
    by === undefined ? "not reviewed" : by === "caller" ? "allowed by you" : `passed by the review ${by}`;
  return first(
    table(testChanges.map(({ status, path, approvedBy }) => [status, oneLine(path), approval(approvedBy)])),
    40,
  );
}

function outcomeSections(outcome: TrellisOutcome, runId: string): Section[] {
  const bullets = (items: string[] = []): string[] =>
    first(
      items.map((item) => `- ${oneLine(item, 600)}`),
      20,
    );
  const unmerged = outcome.unmerged.map(({ node, status, code, files, commit }) => [
    `${node} (${code ?? status})`,
    oneLine(listPaths(files), 60),
    `espalier diff ${runId} --change ${commit.slice(0, 10)}`,
  ]);
  return [
    ["Why not complete", bullets(outcome.reasons)],
    ["Summary", outcome.code ? [] : prose(outcome.summary)],
    ["Result", outcome.result === undefined ? [] : prose(JSON.stringify(outcome.result, null, 2))],
    ["Criteria", criteriaLines(outcome)],
    ["Checks", checkLines(outcome)],
    ["Verdict", outcome.verdict ? [outcome.verdict] : []],
    ["Findings", bullets(outcome.findings)],
    ["Risks", bullets(outcome.risks)],
    ["Files changed", outcome.files.length > 0 ? first(fileLines(outcome.files), 40) : ["None."]],
    ["Tests and check scripts changed", testChangeLines(outcome)],
    ["Saved but not merged", first(table(unmerged), 20)],
  ];
}

function spendLine(spend: Spend): string {
  if (totalTokens(spend) === 0 && spend.usd === 0) return "no usage reported";
  const { inputTokens, cachedInputTokens, outputTokens, unpricedCalls } = spend;
  const tokens = `${compact(inputTokens)} input, ${compact(cachedInputTokens)} cached and ${compact(outputTokens)} output tokens`;
  const unpriced = unpricedCalls > 0 && `${count(unpricedCalls, "call")} with no known price`;
  return [cost(spend), tokens, unpriced].filter(Boolean).join("; ");
}

/** The options that double each limit of the run's budget. */
function raisedBudget({ usd, tokens, timeMs }: Budget = {}): string {
  const flags = [
    usd && `--max-usd ${2 * usd}`,
    tokens && `--max-tokens ${2 * tokens}`,
    timeMs && `--max-minutes ${Math.ceil(timeMs / 30_000)}`,
  ];
  return flags.filter(Boolean).join(" ");
}

const openQuestions = (run: RunView): RunView["questions"] =>
  run.questions.filter(({ to, answer }) => to === "person" && answer === undefined);
const openApprovals = (run: RunView): RunView["approvals"] => run.approvals.filter(({ decision }) => !decision);

function resumeSteps(run: RunView): string[][] {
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
  if (error?.code !== "budget_exhausted") return [[resume, "go on from here"]];
  return raisedBudget(budget)
    ? [[`${resume} ${raisedBudget(budget)}`, "go on with twice the budget"]]
    : [[resume, "go on, once you have raised the Trellis's budget"]];
}

/** A resume helps unless the root author itself gave the run its end. */
function nextLines(run: RunView, last: TrellisOutcome | undefined): string[] {
  const { runId, status, head, error } = run;
  const passing = ["crash", "timeout", "budget_exhausted"].some(
    (cause) => cause === last?.code || cause === last?.status,
  );
  const question = status !== "succeeded" && openQuestions(run).at(-1);
  const unblocked = last?.status === "blocked" && run.questions.at(-1)?.answer !== undefined;
  const decided =
    error?.code === "rejected" || (last !== undefined && error?.code === last.status && !passing && !unblocked);
  const steps = [
    question && [`espalier answer ${runId} ${question.question} "..."`, "answer it"],
    status === "running" && [`espalier logs ${runId} --follow`, "watch it"],
    ...(status !== "running" && status !== "succeeded" && !decided ? resumeSteps(run) : []),
    (status === "failed" || !head) && [`espalier inspect ${runId}`, "see every task"],
    head && [`espalier diff ${runId}`, "read the change"],
    head && status === "succeeded" && [`espalier apply ${runId}`, "bring it into your files"],
    head && decided && [`espalier apply ${runId} --force`, "take it although it is not proven"],
  ];
  return table(steps.filter((step) => Array.isArray(step)).map(([command = "", why]) => [command, `# ${why}`]));
}

function warningLines({ warnings, checkoutChanges }: RunView): string[] {
  const changed =
    checkoutChanges &&
    `Your checkout changed during the run, by your hand or by an agent that was not confined: ${listPaths(checkoutChanges)}`;
  return first(
    [...warnings, ...(changed ? [changed] : [])].map((warning) => `- ${oneLine(warning, 600)}`),
    10,
  );
}

/** What held for each agent and for the checks, and what was only asked of them. */
export function enforcementLines({ enforcement }: RunView): string[] {
  const rows = Object.entries(enforcement).map(([subject, { by, enforced, advisory }]) => [
    oneLine(subject, 40),
    enforced.length > 0 ? `${enforced.join(", ")} by ${oneLine(by)}` : "nothing",
    advisory.length > 0 ? `(advisory: ${advisory.join(", ")})` : "",
  ]);
  return table(rows);
}

/** What each task recalled and retained. */
export function memoryLines(tasks: RunReport["tasks"]): string[] {
  const rows = tasks.flatMap(({ id, descriptor, recalled, retained = [] }) => {
    const name = oneLine(descriptor.meta.trellis?.node ?? id, 40);
    const ids = [...(recalled?.primers ?? []), ...(recalled?.memories ?? [])].map((item) => item.id);
    const got = ids.length > 0 ? `${oneLine(listPaths(ids))} (${recalled?.tokens} tokens)` : "nothing";
    return [
      ...(recalled
        ? [[name, "recalled", recalled.problems.length > 0 ? `${got}; ${oneLine(recalled.problems.join(" "))}` : got]]
        : []),
      ...retained.map((record) => [
        name,
        "retained",
        oneLine(`${record.id} in ${record.bank}${record.pending ? " (not delivered yet)" : ""}`),
      ]),
    ];
  });
  return table(rows);
}

export function errorLines({ error }: RunView): string[] {
  if (!error) return [];
  const reset = error.resetsAt ? [`The provider says to try again at ${new Date(error.resetsAt).toString()}.`] : [];
  const raw = error.raw ? [`The reply was: ${oneLine(error.raw, 400)}`] : [];
  return [...prose(`${error.task ? `${error.task}: ` : ""}${error.message}`), ...raw, ...reset];
}

export function renderReport({ run, tasks }: RunReport, colors: Colors, more: Section[] = []): string {
  const ended = run.status === "succeeded" || run.status === "failed";
  const finals = ended ? tasks.filter((task) => task.status !== "discarded" && finalOutcomeOf(task)) : [];
  const current = finals.filter((task) => task.status === "succeeded" || task.id === run.error?.task);
  const outcomes = current.map((task) => finalOutcomeOf(task) as TrellisOutcome);
  const last = outcomes.at(-1);
  const explained = current.some((task) => task.id === run.error?.task);
  const endsWithTrellis = last !== undefined && tasks.at(-1) === current.at(-1);
  const turns = outcomes.reduce((sum, outcome) => sum + outcome.fuel.spent, 0);
  const showOutput = run.status === "succeeded" && !endsWithTrellis && run.output !== null;

  const sections: Section[] = [
    ["Forked from", run.forkedFrom ? [oneLine(`${run.forkedFrom.runId}, at ${run.forkedFrom.at}`)] : []],
    ["Cause", explained ? [] : errorLines(run)],
    ...outcomes.flatMap((outcome, index) =>
      outcomeSections(outcome, run.runId).map(([title, lines]): Section => {
        const owner = outcomes.length > 1 ? `${oneLine(current[index]?.descriptor.meta.trellis?.key ?? "")}: ` : "";
        return [owner + title, lines];
      }),
    ),
    [
      "Output",
      showOutput ? prose(typeof run.output === "string" ? run.output : JSON.stringify(run.output, null, 2)) : [],
    ],
    ["Questions", questionLines(openQuestions(run))],
    ["To approve", approvalLines(openApprovals(run))],
    ["Warnings", warningLines(run)],
    ["Branch", run.branchError ? prose(`Not written: ${run.branchError}`) : run.branch ? [run.branch] : []],
    [
      "Spend",
      [
        [duration(run.activeMs), turns > 0 && count(turns, "author turn"), spendLine(run.spend)]
          .filter(Boolean)
          .join("; "),
      ],
    ],
    ...more,
    ["Next", nextLines(run, last)],
  ];
  const paint = run.status === "succeeded" ? colors.green : run.status === "failed" ? colors.red : colors.yellow;
  const headline = `Run ${run.runId} ${paint(run.status)}${endsWithTrellis || explained ? `: ${last?.status}` : ""}`;
  const body = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [colors.bold(title), ...indent(lines)].join("\n"));
  return [colors.bold(headline), ...body].join("\n\n");
}
