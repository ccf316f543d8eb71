export { experimentOfTrial, isExperimentRun } from "@espalier/trellis-runtime/projection";
export { type Case, type CaseInput, type Fix, minedCasesPath, readCases } from "./cases/read.js";
export { type Difference, withDefaults } from "./experiment/arms.js";
export { type CheapestOptions, cheapestExperiment } from "./experiment/cheapest.js";
export { type ArmProps, defineExperiment, type Experiment, type SharedProps } from "./experiment/define.js";
export { readMinedCases } from "./experiment/design.js";
export type { ExperimentEvent, ExperimentOptions } from "./experiment/options.js";
export { runExperiment } from "./experiment/run.js";
export type { Strategy } from "./experiment/strategies.js";
export { runTrial, type TrialInput, type TrialRequest, type TrialRunner, trialWorkflow } from "./experiment/trial.js";
export { type Forecast, type ForecastOptions, forecastExperiment } from "./forecast/forecast.js";
export type { Power } from "./forecast/power.js";
export type { Finding } from "./mine/examine.js";
export { type MiningEvent, type MiningOptions, type MiningResult, mineCases } from "./mine/mine.js";
export { type DropReason, dropReasons } from "./mine/verdict.js";
export type { Comparison, Measure } from "./report/comparisons.js";
export { askedTableToCsv, type CsvTable, csvTables, groupingToCsv, reportToCsv } from "./report/csv.js";
export type { Figures } from "./report/facts.js";
export { type Group, type GroupField, type Grouping, groupFields, groupFieldsOf } from "./report/groups.js";
export { groupRuns, runGrouper } from "./report/ordinary-runs.js";
export {
  type ArmReport,
  type Cheapest,
  compareArms,
  type ExperimentReport,
  type ExperimentSummary,
  listExperiments,
  type ReportOptions,
  readExperiment,
  type Stage,
} from "./report/report.js";
export type { TrialReport } from "./report/trials.js";
export { type CommandScorerOptions, commandScorer } from "./scoring/command.js";
export { hiddenTestsName } from "./scoring/hidden-tests.js";
export { type JudgeOptions, judgeScorer } from "./scoring/judge.js";
export { type ScoringOptions, scoreRun } from "./scoring/score.js";
export {
  defineScorer,
  type Score,
  type Scorer,
  type ScorerContext,
  type ScorerOptions,
  type ScorerResult,
} from "./scoring/scorer.js";
export { layOutForecast } from "./view/forecast.js";
export { groupingToHtml, reportToHtml } from "./view/html.js";
export { groupingView, reportView } from "./view/page.js";
export { reportStyle } from "./view/style.js";
export { groupingTable, type Layout, layOut, successText, type Table } from "./view/tables.js";
