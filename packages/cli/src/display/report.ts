import { type CheckResult, listPaths } from "@espalier/trellis-ir";
import type { RunReport, RunView, Spend, TrellisOutcome } from "@espalier/trellis-runtime";
import { finalOutcomeOf } from "@espalier/trellis-runtime/projection";
import { type Colors, compact, cost, count, duration, fileLines, indent, prose, table, totalTokens } from "./format.js";
import { nextLines, openApprovals, openQuestions } from "./next-steps.js";
import { approvalLines, questionLines } from "./steering.js";
import { oneLine } from "./terminal.js";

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

function outcomeSections(outcome: TrellisOutcome): Section[] {
  const bullets = (items: string[] = []): string[] =>
    first(
      items.map((item) => `- ${oneLine(item, 600)}`),
      20,
    );
  return [
    ["Why not complete", bullets(outcome.reasons)],
    ["Summary", outcome.code ? [] : prose(outcome.summary)],
    ["Result", outcome.result === undefined ? [] : prose(JSON.stringify(outcome.result, null, 2))],
    ["Criteria", criteriaLines(outcome)],
    ["Checks", checkLines(outcome)],
    ["Verdict", outcome.verdict ? [outcome.verdict] : []],
    ["Findings", bullets(outcome.findings)],
    ["Risks", bullets(outcome.risks)],
    ["Tests and check scripts changed", testChangeLines(outcome)],
  ];
}

function spendLine(spend: Spend): string {
  if (totalTokens(spend) === 0 && spend.usd === 0) return "no usage reported";
  const { inputTokens, cachedInputTokens, outputTokens, unpricedCalls } = spend;
  const tokens = `${compact(inputTokens)} input, ${compact(cachedInputTokens)} cached and ${compact(outputTokens)} output tokens`;
  const unpriced = unpricedCalls > 0 && `${count(unpricedCalls, "call")} with no known price`;
  return [cost(spend), tokens, unpriced].filter(Boolean).join("; ");
}

function warningLines({ run: { warnings, checkoutChanges }, tasks }: RunReport): string[] {
  const changed =
    checkoutChanges &&
    `Your checkout changed during the run, by your hand or by an agent that was not confined: ${listPaths(checkoutChanges)}`;
  const silent = tasks.filter(({ status, attempts }) =>
    attempts.some(
      ({ reserved, usage, error, endedAt }) =>
        reserved && !usage && (error?.cutShort || (!endedAt && status !== "running")),
    ),
  );
  const charged =
    silent.length > 0 &&
    `Calls of ${listPaths(silent.map(({ id }) => id))} were cut short before reporting any usage, so each counts against the budget as its whole cap.`;
  return first(
    [...warnings, changed, charged].flatMap((warning) => (warning ? `- ${oneLine(warning, 600)}` : [])),
    10,
  );
}

/** The run's own measure, which also covers plain tasks. A Trellis's outcome adds why its changes stayed out. */
function changeSections({ runId, files, unmerged = [] }: RunView, outcomes: readonly TrellisOutcome[]): Section[] {
  const known = outcomes.flatMap((outcome) => outcome.unmerged);
  const rows = [
    ...known.map((change) => ({ ...change, name: `${change.node} (${change.code ?? change.status})` })),
    ...unmerged
      .filter(({ commit }) => !known.some((change) => change.commit === commit))
      .map((change) => ({ ...change, name: change.task })),
  ].map(({ name, files: paths, commit }) => [
    oneLine(name, 60),
    oneLine(listPaths(paths), 60),
    `espalier diff ${runId} --change ${commit.slice(0, 10)}`,
  ]);
  return [
    ["Files changed", files?.length ? first(fileLines(files), 40) : outcomes.length > 0 ? ["None."] : []],
    ["Saved but not merged", first(table(rows), 20)],
  ];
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

export function renderReport(report: RunReport, colors: Colors, more: Section[] = []): string {
  const { run, tasks } = report;
  const ended = run.status === "succeeded" || run.status === "failed";
  const finals = ended ? tasks.filter((task) => task.status !== "discarded" && finalOutcomeOf(task)) : [];
  const current = finals.filter((task) => task.status === "succeeded" || run.status === "failed");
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
      outcomeSections(outcome).map(([title, lines]): Section => {
        const owner = outcomes.length > 1 ? `${oneLine(current[index]?.descriptor.meta.trellis?.key ?? "")}: ` : "";
        return [owner + title, lines];
      }),
    ),
    ...changeSections(run, outcomes),
    [
      "Output",
      showOutput ? prose(typeof run.output === "string" ? run.output : JSON.stringify(run.output, null, 2)) : [],
    ],
    ["Questions", questionLines(openQuestions(run))],
    ["To approve", approvalLines(openApprovals(run))],
    ["Warnings", warningLines(report)],
    [
      "Branch",
      run.branchError
        ? prose(`Not written: ${run.branchError}`)
        : run.branch
          ? [`${run.branch}${run.detached ? ", on the remote" : ""}`]
          : [],
    ],
    [
      "Spend",
      [
        [duration(run.activeMs), turns > 0 && count(turns, "author turn"), spendLine(run.spend)]
          .filter(Boolean)
          .join("; "),
      ],
    ],
    ...more,
    ["Next", nextLines(report)],
  ];
  const verdict = run.status === "succeeded" ? endsWithTrellis && last.status : explained && run.error?.code;
  const paint = run.status === "succeeded" ? colors.green : run.status === "failed" ? colors.red : colors.yellow;
  const headline = `Run ${run.runId} ${paint(run.queued ? "waits for a worker" : run.status)}${run.worker ? ` on ${oneLine(run.worker)}` : ""}${verdict ? `: ${verdict}` : ""}`;
  const body = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [colors.bold(title), ...indent(lines)].join("\n"));
  return [colors.bold(headline), ...body].join("\n\n");
}
