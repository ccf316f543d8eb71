// The report as words and tables. The terminal, the HTML file and the UI all show this.

import { count } from "@espalier/trellis-runtime/projection";
import type { Comparison } from "../report/comparisons.js";
import type { Figures } from "../report/facts.js";
import type { Grouping } from "../report/groups.js";
import type { ArmReport, ExperimentReport } from "../report/report.js";
import type { TrialReport } from "../report/trials.js";
import {
  absent,
  decimal,
  dollars,
  duration,
  intervalText,
  measures,
  percent,
  scorerTitle,
  signed,
  stageTitle,
  whole,
} from "./format.js";

export interface Cell {
  text: string;
  /** The place in the page that lists the runs behind it. */
  to?: string;
}

export interface Table {
  title: string;
  /** How to read it. */
  caption?: string;
  head: string[];
  rows: Cell[][];
}

export interface Layout {
  summary: string;
  /** One for each arm but the baseline. */
  findings: string[];
  arms: Table;
  comparisons: Table;
  curve: Table;
  settings: Table;
  /** One for each arm, whose rows follow its `runs`. */
  runs: Table[];
}

type Scorers = ExperimentReport["scorers"];

export const places = {
  arm: (index: number) => `arm-${index}`,
  stage: (index: number, stage: number) => `arm-${index}-stage-${stage}`,
  group: (index: number) => `group-${index}`,
  pairs: "pairs",
};

const cells = (texts: readonly string[], to?: string): Cell[] =>
  texts.map((text) => ({ text, to: text === absent ? undefined : to }));

const figureTitles = ["Tokens", "USD", "Time", "Author turns", "Recalled tokens", "Failed recalls"];
const figureTexts = ({ tokens, usd, timeMs, authorTurns, recalledTokens, failedRecalls }: Figures): string[] => [
  whole(tokens),
  dollars(usd),
  duration(timeMs),
  ...[authorTurns, recalledTokens, failedRecalls].map(whole),
];

function findingOn(arm: ArmReport, { arms: [baseline], comparisons }: ExperimentReport): string {
  const [success, ...others] = comparisons.filter((one) => one.arm === arm.name) as [Comparison, ...Comparison[]];
  if (success.difference === null) return `${arm.name}: nothing to compare with ${baseline?.name} yet.`;
  const gap = signed("success", success.difference);
  const main = success.interval
    ? `${success.verdict === "no clear difference" ? "no clear difference in success from" : `${success.verdict} success than`} ${baseline?.name} (${gap}; interval ${intervalText(success)}).`
    : `${gap} of success against ${baseline?.name}, which may be chance. No interval can be given: ${success.noInterval}.`;
  const cost = ["usd", "tokens"]
    .flatMap((measure) => others.filter((one) => one.measure === measure))
    .find(({ interval }) => interval);
  if (!cost) return `${arm.name}: ${main}`;
  const amount = `${signed(cost.measure, cost.difference)}${cost.measure === "tokens" ? " tokens" : ""} a trial`;
  const price = cost.verdict === "no clear difference" ? "No clear difference in cost" : `Its cost is ${cost.verdict}`;
  return `${arm.name}: ${main} ${price} (${amount}).`;
}

function armsTable({ arms, scorers }: ExperimentReport): Table {
  const row = (title: string, text: (arm: ArmReport) => string): Cell[] => [
    { text: title },
    ...arms.flatMap((arm, index) => cells([text(arm)], places.arm(index))),
  ];
  const otherOutcomes = [...new Set(arms.flatMap(({ outcomes }) => Object.keys(outcomes)))].filter(
    (one) => one !== "complete",
  );
  return {
    title: "Arms",
    caption: "Scores and costs are means for each trial, failed ones included.",
    head: ["Figure", ...arms.map(({ name }) => name)],
    rows: [
      row("Success", (arm) => `${percent(arm.successRate)} (${arm.successes}/${arm.trials - arm.undecided})`),
      ...otherOutcomes.map((outcome) => row(`Ended ${outcome}`, (arm) => whole(arm.outcomes[outcome] ?? 0))),
      ...scorers.map((scorer) =>
        row(scorerTitle(scorer), (arm) => {
          const { mean, missing } = arm.scores[scorer.name] ?? {};
          return `${decimal(mean)}${missing ? ` (${missing} missing)` : ""}`;
        }),
      ),
      row("Tokens", (arm) => whole(arm.tokens)),
      row("USD", (arm) => dollars(arm.usd)),
      row("USD for each success", (arm) => dollars(arm.usdPerSuccess)),
      row("Time", (arm) => duration(arm.timeMs)),
      row("Author turns", (arm) => decimal(arm.authorTurns)),
      row("Recalled tokens", (arm) => whole(arm.recalledTokens)),
      row("Failed recalls, in all", (arm) => whole(arm.failedRecalls)),
    ],
  };
}

function comparisonsTable({ arms, comparisons, scorers }: ExperimentReport): Table {
  const titles = new Map(scorers.map((scorer) => [scorer.name, scorerTitle(scorer)]));
  return {
    title: `Differences from ${arms[0]?.name}`,
    caption: "Paired by case and repetition. All the intervals hold together with 95% confidence.",
    head: ["Arm", "Measure", "Difference", "Interval", "Verdict"],
    rows: comparisons
      .filter(({ pairs }) => pairs > 0)
      .map((one) => [
        ...cells([one.arm, titles.get(one.scorer ?? "") ?? measures[one.measure].title]),
        ...cells([signed(one.measure, one.difference), intervalText(one)], places.pairs),
        { text: one.noInterval ? `no interval: ${one.noInterval}` : one.verdict },
      ]),
  };
}

export function successText({ success, outcome }: TrialReport): string {
  if (success !== false) return success ? "success" : "undecided";
  return outcome === "complete" ? "failed a scorer" : outcome;
}

function runsTable(arm: ArmReport, trials: readonly TrialReport[], scorers: Scorers): Table {
  return {
    title: `Runs of ${arm.name}`,
    head: ["Case", "Repetition", "Place", "Result", ...scorers.map(scorerTitle), ...figureTitles, "Run"],
    rows: trialsByPlace(arm, trials).map((trial) =>
      cells([
        ...[trial.case, String(trial.repetition), String(trial.position), successText(trial)],
        ...scorers.map(({ name }) => decimal(trial.scores[name])),
        ...figureTexts(trial),
        trial.runId,
      ]),
    ),
  };
}

export function trialsByPlace({ name }: ArmReport, trials: readonly TrialReport[]): TrialReport[] {
  return trials.filter(({ arm }) => arm === name).sort((one, other) => one.position - other.position);
}

export function groupingTable({ by, groups }: Grouping, scorers: Scorers = []): Table {
  const inArms = groups.some(({ arm }) => arm !== undefined);
  return {
    title: `Agent tasks by ${by.join(" and ")}`,
    caption: "Costs are totals of the tasks. Success is that of the runs which have such a task.",
    head: [...by, ...(inArms ? ["Arm"] : []), "Tasks", "Runs", "Success", ...scorers.map(scorerTitle), ...figureTitles],
    rows: groups.map((group, index) => [
      ...cells([...group.values, ...(inArms ? [group.arm ?? ""] : [])]),
      ...cells(
        [
          ...[whole(group.tasks), whole(group.runs.length), percent(group.successRate)],
          ...scorers.map(({ name }) => decimal(group.scores[name])),
          ...figureTexts(group),
        ],
        places.group(index),
      ),
    ]),
  };
}

export function layOut(report: ExperimentReport): Layout {
  const { arms, cases, repetitions, trials, planned, spend, seed, status, scorers } = report;
  const design = [count(arms.length, "arm"), count(cases.length, "case"), count(repetitions, "repetition")].join(" × ");
  const price = spend.usd > 0 ? ` and ${dollars(spend.usd)}${spend.unpricedCalls > 0 ? "+" : ""}` : "";
  const standing = status === "succeeded" ? "Finished" : `${status[0]?.toUpperCase()}${status.slice(1)}`;
  return {
    summary: `${standing}: ${trials.length} of ${planned} trials (${design}, seed ${seed}), for ${whole(spend.tokens)} tokens${price}.`,
    findings: arms.slice(1).map((arm) => findingOn(arm, report)),
    arms: armsTable(report),
    comparisons: comparisonsTable(report),
    curve: {
      title: "Learning curve",
      caption: "Success by a case's place in the order, over all repetitions.",
      head: ["Arm", ...(arms[0]?.curve.map(stageTitle) ?? [])],
      rows: arms.map(({ name, curve }, index) => [
        { text: name },
        ...curve.flatMap(({ successRate }, stage) => cells([percent(successRate)], places.stage(index, stage))),
      ]),
    },
    settings: {
      title: "How the arms differ",
      caption: "All other settings are identical.",
      head: ["Setting", ...arms.map(({ name }) => name)],
      rows: [...new Map(arms.flatMap(({ differences }) => differences.map((one) => [one.setting, one.baseline])))].map(
        ([setting, baseline]) => {
          const own = arms.map(({ differences }) => differences.find((one) => one.setting === setting));
          return cells([setting, ...own.map((one) => (one ? one.value : baseline) ?? absent)]);
        },
      ),
    },
    runs: arms.map((arm) => runsTable(arm, trials, scorers)),
  };
}
