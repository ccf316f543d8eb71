// The report as words and tables. The terminal, the HTML file and the UI all show this.

import { count } from "@espalier/trellis-runtime/projection";
import { type Comparison, currencyOf } from "../report/comparisons.js";
import type { Figures, Total } from "../report/facts.js";
import type { Group, Grouping } from "../report/groups.js";
import type { ArmReport, ExperimentReport } from "../report/report.js";
import type { TrialReport } from "../report/trials.js";
import { cheapestText } from "./cheapest.js";
import {
  absent,
  decimal,
  dollarsFor,
  dollarsIn,
  duration,
  type Format,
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
  /** Which arm solves a case at the least cost, if that can be told. */
  cheapest?: string;
  /** One for each arm but the baseline. */
  findings: string[];
  arms: Table;
  comparisons: Table;
  /** If two arms were compared. */
  compared?: Table;
  /** If the agent tasks were grouped. */
  groups?: Table;
  curve: Table;
  settings: Table;
  /** One for each arm, whose rows follow its `runs`. */
  runs: Table[];
}

type Scorers = ExperimentReport["scorers"];

/** What all the tables of one report share. */
interface Terms {
  scorers: Scorers;
  dollars: Format;
}

export const places = {
  arm: (index: number) => `arm-${index}`,
  stage: (index: number, stage: number) => `arm-${index}-stage-${stage}`,
  group: (index: number) => `group-${index}`,
  pairs: "pairs",
};

const cells = (texts: readonly string[], to?: string): Cell[] =>
  texts.map((text) => ({ text, to: text === absent ? undefined : to }));

const figureTitles = ["Tokens", "USD", "Time", "Author turns", "Recalled tokens", "Failed recalls"];
/** A `+` marks a sum that leaves out unpriced calls, or what was not reported. */
const atLeast = (text: string, leftOut: number): string => (leftOut > 0 && text !== absent ? `${text}+` : text);
const figureTexts = (
  {
    tokens,
    usd,
    timeMs,
    authorTurns,
    recalledTokens,
    failedRecalls,
    unpricedCalls = 0,
    incompleteCalls = 0,
  }: Figures & Partial<Omit<Total, keyof Figures>>,
  dollars: Format,
): string[] => [
  atLeast(whole(tokens), incompleteCalls),
  atLeast(dollars(usd), unpricedCalls + incompleteCalls),
  duration(timeMs),
  ...[authorTurns, recalledTokens, failedRecalls].map(whole),
];

function findingOn(arm: ArmReport, report: ExperimentReport): string {
  const {
    arms: [baseline],
    comparisons,
  } = report;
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
  const amount = `${signed(cost.measure, cost.difference, dollarsIn(report))}${cost.measure === "tokens" ? " tokens" : ""} a trial`;
  const price = cost.verdict === "no clear difference" ? "No clear difference in cost" : `Its cost is ${cost.verdict}`;
  return `${arm.name}: ${main} ${price} (${amount}).`;
}

const withRange = (value: number | null, range: [number, number] | null, format: Format): string =>
  range
    ? `${format(value)} (${format(range[0])} to ${range[1] > 100 * Number(value) && range[1] > 1 ? "far more" : format(range[1])})`
    : format(value);

function falseSuccessText(
  { name, falseSuccesses, falseSuccessRate, intervals }: ArmReport,
  trials: TrialReport[],
): string {
  const judged = trials.filter(({ arm, falseSuccess }) => arm === name && falseSuccess !== null).length;
  return judged === 0
    ? absent
    : `${falseSuccesses}/${judged}: ${withRange(falseSuccessRate, intervals.falseSuccessRate, percent)}`;
}

function armsTable({ arms, scorers, trials }: ExperimentReport, dollars: Format): Table {
  const currency = currencyOf(trials);
  const judged = trials.some(({ falseSuccess }) => falseSuccess !== null);
  const row = (title: string, text: (arm: ArmReport) => string): Cell[] => [
    { text: title },
    ...arms.flatMap((arm, index) => cells([text(arm)], places.arm(index))),
  ];
  const otherOutcomes = [...new Set(arms.flatMap(({ outcomes }) => Object.keys(outcomes)))].filter(
    (one) => one !== "complete",
  );
  return {
    title: "Arms",
    caption: `Scores and costs are means for each trial, failed ones included. Ranges are 95% intervals.${judged ? " A false success is a run that succeeded with a wrong result." : ""}`,
    head: ["Figure", ...arms.map(({ name }) => name)],
    rows: [
      row("Success", (arm) => `${percent(arm.successRate)} (${arm.successes}/${arm.trials - arm.undecided})`),
      ...(judged ? [row(measures.falseSuccess.title, (arm) => falseSuccessText(arm, trials))] : []),
      row(measures.usdPerSuccess.title, (arm) => withRange(arm.usdPerSuccess, arm.intervals.usdPerSuccess, dollars)),
      ...(currency === "usd"
        ? []
        : [
            row(measures.tokensPerSuccess.title, (arm) =>
              withRange(arm.tokensPerSuccess, arm.intervals.tokensPerSuccess, whole),
            ),
          ]),
      ...otherOutcomes.map((outcome) => row(`Ended ${outcome}`, (arm) => whole(arm.outcomes[outcome] ?? 0))),
      ...scorers.map((scorer) =>
        row(scorerTitle(scorer), (arm) => {
          const { mean, missing } = arm.scores[scorer.name] ?? {};
          return `${decimal(mean)}${missing ? ` (${missing} missing)` : ""}`;
        }),
      ),
      row("Tokens", (arm) => whole(arm.tokens)),
      row("USD", (arm) => dollars(arm.usd)),
      row("Time", (arm) => duration(arm.timeMs)),
      row("Author turns", (arm) => decimal(arm.authorTurns)),
      row("Recalled tokens", (arm) => whole(arm.recalledTokens)),
      row("Failed recalls, in all", (arm) => whole(arm.failedRecalls)),
    ],
  };
}

function comparisonsTable(
  comparisons: readonly Comparison[],
  { scorers, dollars, ...words }: Pick<Table, "title" | "caption"> & Terms,
): Table {
  const titles = new Map(scorers.map((scorer) => [scorer.name, scorerTitle(scorer)]));
  return {
    ...words,
    head: ["Arm", "Measure", "Difference", "Interval", "Verdict"],
    rows: comparisons
      .filter(({ pairs }) => pairs > 0)
      .map((one) => [
        ...cells([one.arm, titles.get(one.scorer ?? "") ?? measures[one.measure].title]),
        ...cells([signed(one.measure, one.difference, dollars), intervalText(one, dollars)], places.pairs),
        { text: one.noInterval ? `no interval: ${one.noInterval}` : one.verdict },
      ]),
  };
}

export function successText({ success, outcome }: TrialReport): string {
  if (success !== false) return success ? "success" : "undecided";
  return outcome === "complete" ? "failed a scorer" : outcome;
}

function runsTable(arm: ArmReport, trials: readonly TrialReport[], { scorers, dollars }: Terms): Table {
  return {
    title: `Runs of ${arm.name}`,
    head: ["Case", "Repetition", "Place", "Result", ...scorers.map(scorerTitle), ...figureTitles, "Run"],
    rows: trialsByPlace(arm, trials).map((trial) =>
      cells([
        ...[trial.case, String(trial.repetition), String(trial.position), successText(trial)],
        ...scorers.map(({ name }) => decimal(trial.scores[name])),
        ...figureTexts(trial, dollars),
        trial.runId,
      ]),
    ),
  };
}

export function trialsByPlace({ name }: ArmReport, trials: readonly TrialReport[]): TrialReport[] {
  return trials.filter(({ arm }) => arm === name).sort((one, other) => one.position - other.position);
}

export function groupingTable(
  { by, groups, total }: Grouping,
  scorers: Scorers = [],
  dollars = dollarsFor(groups.map(({ usd }) => usd)),
): Table {
  const inArms = groups.some(({ arm }) => arm !== undefined);
  const row = (names: readonly string[], group: Group, to?: string): Cell[] => [
    ...cells(names),
    ...cells(
      [
        ...[whole(group.tasks), whole(group.runs.length), percent(group.successRate)],
        ...scorers.map(({ name }) => decimal(group.scores[name])),
        ...figureTexts(group, dollars),
      ],
      to,
    ),
  ];
  const partial = groups.some(({ unpricedCalls, incompleteCalls }) => unpricedCalls + incompleteCalls > 0);
  return {
    title: `Agent tasks by ${by.join(" and ")}`,
    caption: [
      inArms ? "Costs are totals of the tasks." : "Costs are totals of all calls, in runs that have ended or not.",
      `Success is that of the ${inArms ? "" : "ended "}runs which have such a task.`,
      ...(partial ? ["A + marks a sum with calls that have no price, or that did not report all."] : []),
    ].join(" "),
    head: [...by, ...(inArms ? ["Arm"] : []), "Tasks", "Runs", "Success", ...scorers.map(scorerTitle), ...figureTitles],
    rows: [
      ...groups.map((group, index) =>
        row([...group.values, ...(inArms ? [group.arm ?? ""] : [])], group, places.group(index)),
      ),
      ...(total
        ? [
            row(
              by.map((_, index) => (index === 0 ? "Total" : "")),
              total,
            ),
          ]
        : []),
    ],
  };
}

export function layOut(report: ExperimentReport): Layout {
  const { arms, cases, repetitions, trials, planned, spend, seed, status, scorers, comparisons, compared } = report;
  const design = [count(arms.length, "arm"), count(cases.length, "case"), count(repetitions, "repetition")].join(" × ");
  const dollars = dollarsIn(report);
  const price = spend.usd > 0 ? ` and ${atLeast(dollars(spend.usd), spend.unpricedCalls + spend.incompleteCalls)}` : "";
  const standing = status === "succeeded" ? "Finished" : `${status[0]?.toUpperCase()}${status.slice(1)}`;
  return {
    summary: `${standing}: ${trials.length} of ${planned} trials (${design}, seed ${seed}), for ${whole(spend.tokens)} tokens${price}.`,
    cheapest: cheapestText(report),
    findings: arms.slice(1).map((arm) => findingOn(arm, report)),
    arms: armsTable(report, dollars),
    comparisons: comparisonsTable(comparisons, {
      scorers,
      dollars,
      title: `Differences from ${arms[0]?.name}`,
      caption: "Paired by case and repetition. All the intervals hold together with 95% confidence.",
    }),
    compared:
      compared &&
      comparisonsTable(compared, {
        scorers,
        dollars,
        title: `${compared[0]?.arm} against ${compared[0]?.against}`,
        caption:
          "Paired by case and repetition. The intervals of all pairs of arms hold together with 95% confidence, so they are wider than those against the baseline.",
      }),
    groups: report.grouping && groupingTable(report.grouping, scorers, dollars),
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
    runs: arms.map((arm) => runsTable(arm, trials, { scorers, dollars })),
  };
}
