import { type CheckResult, listPaths } from "@espalier/trellis-ir";
import type { RunReport, RunView, Spend, TrellisOutcome } from "@espalier/trellis-runtime";
import { type Colors, compact, cost, count, duration, fileLines, table, totalTokens } from "./format.js";
import { finalOutcomeOf } from "./outputs.js";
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

/** A resume helps unless the root author itself gave the run its end. */
function nextLines({ runId, status, head, error }: RunView, last: TrellisOutcome | undefined): string[] {
  const decided = last !== undefined && error?.code === last.status && last.code !== "crash" && last.code !== "timeout";
  const steps = [
    status === "running" && [`espalier logs ${runId} --follow`, "watch it"],
    status !== "running" && status !== "succeeded" && !decided && [`espalier resume ${runId}`, "go on from here"],
    (status === "failed" || !head) && [`espalier inspect ${runId}`, "see every task"],
    head && [`espalier diff ${runId}`, "read the change"],
    head && status === "succeeded" && [`espalier apply ${runId}`, "bring it into your files"],
    head && decided && [`espalier apply ${runId} --force`, "take it although it is not proven"],
  ];
  return table(steps.filter((step) => Array.isArray(step)).map(([command = "", why]) => [command, `# ${why}`]));
}

export function errorLines({ error }: RunView): string[] {
  if (!error) return [];
  const reset = error.resetsAt ? [`The provider says to try again at ${new Date(error.resetsAt).toString()}.`] : [];
  const raw = error.raw ? [`The reply was: ${oneLine(error.raw, 400)}`] : [];
  return [...prose(`${error.task ? `${error.task}: ` : ""}${error.message}`), ...raw, ...reset];
}

export function renderReport({ run, tasks }: RunReport, colors: Colors): string {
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
    ["Branch", run.branchError ? prose(`Not written: ${run.branchError}`) : run.branch ? [run.branch] : []],
    [
      "Spend",
      [
        [duration(run.activeMs), turns > 0 && count(turns, "author turn"), spendLine(run.spend)]
          .filter(Boolean)
          .join("; "),
      ],
    ],
    ["Next", nextLines(run, last)],
  ];
  const paint = run.status === "succeeded" ? colors.green : run.status === "failed" ? colors.red : colors.yellow;
  const headline = `Run ${run.runId} ${paint(run.status)}${endsWithTrellis || explained ? `: ${last?.status}` : ""}`;
  const body = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [colors.bold(title), ...indent(lines)].join("\n"));
  return [colors.bold(headline), ...body].join("\n\n");
}
