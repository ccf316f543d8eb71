import { listPaths } from "@espalier/trellis-ir";
import type { RunReport, RunView, Spend } from "@espalier/trellis-runtime";
import {
  adviceFor,
  branchNotes,
  type Cause,
  chargeNotes,
  compact,
  cost,
  count,
  duration,
  finalOutcomeOf,
  openApprovals,
  openQuestions,
  type RunTree,
  totalTokens,
  treeOf,
  unmergedChanges,
  unsavedNotes,
  withheldNotes,
} from "@espalier/trellis-runtime/projection";
import { causeLines, localTime } from "./cause.js";
import { bullets, type Colors, fileLines, first, prose, renderSections, type Section, table } from "./format.js";
import { memorySections } from "./memory.js";
import { nextLines } from "./next-steps.js";
import { outcomeSections } from "./proof.js";
import { approvalLines, questionLines } from "./steering.js";
import { oneLine } from "./terminal.js";

function spendLine(spend: Spend): string {
  if (totalTokens(spend) === 0 && spend.usd === 0) return "no usage reported";
  const { inputTokens, cachedInputTokens, outputTokens, unpricedCalls, incompleteCalls } = spend;
  const tokens = `${compact(inputTokens)} input, ${compact(cachedInputTokens)} cached and ${compact(outputTokens)} output tokens`;
  const unpriced = unpricedCalls > 0 && `${count(unpricedCalls, "call")} with no known price`;
  const incomplete = incompleteCalls && `${count(incompleteCalls, "call")} may have used more than was reported`;
  return [cost(spend), tokens, unpriced, incomplete].filter(Boolean).join("; ");
}

function warningLines(run: RunView, tree: RunTree, cause: Cause | undefined): string[] {
  const { warnings, checkoutChanges } = run;
  // An outcome says for itself what came of a notice.
  const notices = tree.outcomes.length > 0 ? [] : tree.all.map((step) => step.type === "check" && step.round?.notice);
  const changed =
    checkoutChanges &&
    `Your checkout changed during the run, by your hand or by an agent that was not confined: ${listPaths(checkoutChanges)}`;
  // A cause has these among its details.
  const charged = cause ? [] : chargeNotes(run, tree);
  return bullets([...notices, ...warnings, changed, ...charged].filter((warning) => typeof warning === "string"));
}

/** Several outcomes are told apart by their keys, and a section that two of them share is given once. */
function proofSections({ outcomes }: RunTree): Section[] {
  const seen = new Set<string>();
  return outcomes.flatMap(({ outcome, meta }) =>
    outcomeSections(outcome).flatMap(([title, lines], index): Section[] => {
      const text = [title, ...lines].join("\n");
      if (index > 0 && seen.has(text)) return [];
      seen.add(text);
      return [[outcomes.length > 1 ? `${oneLine(meta.key)}: ${title}` : title, lines]];
    }),
  );
}

function changeSections(report: RunReport, tree: RunTree): Section[] {
  const { runId, files } = report.run;
  const rows = unmergedChanges(report, tree).map(({ name, files: paths, to }) => [
    oneLine(name, 60),
    oneLine(listPaths(paths), 60),
    `espalier diff ${runId} --change ${to.slice(0, 10)}`,
  ]);
  return [
    ["Files changed", files?.length ? first(fileLines(files), 40) : tree.outcomes.length > 0 ? ["None."] : []],
    ["Saved but not merged", first(table(rows), 20)],
    [
      "Not saved",
      first(
        unsavedNotes(report).map((note) => oneLine(note, 1000)),
        20,
      ),
    ],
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

/** The output of the last step. An outcome has its own sections, so only what a `<Prove>` passes on is left of it. */
function outputLines({ run, tasks }: RunReport): string[] {
  const outcome = finalOutcomeOf(
    tasks.findLast(({ descriptor }) => descriptor.meta.trellis?.strategy !== "final-checks"),
  );
  const output = outcome ? outcome.output : run.output;
  if (run.status !== "succeeded" || output === undefined || output === null) return [];
  return prose(typeof output === "string" ? output : JSON.stringify(output, null, 2));
}

function branchLines(run: RunView): string[] {
  const { branch, branchError, detached } = run;
  if (run.discarded) return ["None. The run was discarded, with its branch and its saved files."];
  if (branchError) return prose(`Not written: ${branchError}`);
  return branch
    ? [`${branch}${detached ? ", on the remote" : ""}`, ...branchNotes(run).map((note) => oneLine(note, 1000))]
    : [];
}

function headline({ runId, status, queued, worker }: RunView, { ending }: RunTree, colors: Colors): string {
  const paint = status === "succeeded" ? colors.green : status === "failed" ? colors.red : colors.yellow;
  const where = worker ? ` on ${oneLine(worker)}` : "";
  return `Run ${runId} ${paint(queued ? "is queued" : status)}${where}${ending ? `: ${ending.outcome.status}` : ""}`;
}

export function renderReport(report: RunReport, colors: Colors, more: Section[] = []): string {
  const { run } = report;
  const tree = treeOf(report);
  const { cause, actions } = adviceFor(run, tree);
  const turns = tree.outcomes.reduce((sum, { outcome }) => sum + (outcome.fuel?.spent ?? 0), 0);
  const spend = [duration(run.activeMs), turns > 0 && count(turns, "author turn"), spendLine(run.spend)];
  const sections: Section[] = [
    ["Cause", cause ? (cause.inOutcome ? bullets(cause.details) : causeLines(run.runId, cause)) : []],
    ...proofSections(tree),
    ...changeSections(report, tree),
    ["Output", outputLines(report)],
    ...memorySections(report),
    ["Questions", questionLines(openQuestions(run))],
    ["To approve", approvalLines(openApprovals(run))],
    ["Warnings", warningLines(run, tree, cause)],
    ["Withheld", withheldNotes(run).flatMap((note) => prose(note))],
    ["Forked from", run.forkedFrom ? [oneLine(`${run.forkedFrom.runId}, at ${run.forkedFrom.at}`)] : []],
    ["Branch", branchLines(run)],
    ["Applied", run.applied ? [`It was brought into your files at ${localTime(run.applied.at)}.`] : []],
    ["Pull request", run.pull ? [oneLine(run.pull.url, 2000)] : run.pullRefusal ? prose(run.pullRefusal) : []],
    ["Spend", [spend.filter(Boolean).join("; ")]],
    ...more,
    ["Next", nextLines(run.runId, actions)],
  ];
  return [colors.bold(headline(run, tree, colors)), ...renderSections(sections, colors)].join("\n\n");
}
