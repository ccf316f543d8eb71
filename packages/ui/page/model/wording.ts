// The runtime and the command advise command-line options, and stored runs keep that advice. The page names its own controls.

export const acceptLabel = "Go on even if the workflow or its agents have changed";

export const allowances = {
  allowFailing: "Allow the tests that failed before",
  allowTestChanges: "Allow changes to existing tests",
} as const;

const { allowFailing, allowTestChanges } = allowances;

const inRecheck = (label: string): string => `Recheck with "${label}" ticked`;

/** What to use in place of each command that the runtime gives as an alternative. */
const controls = {
  answer: "the form with its question",
  approve: "Approve",
  resume: "Resume",
  fork: "Fork",
  recheck: "Recheck",
  revise: "Revise",
  "(?:workflow )?run": "a new run",
};

export const deliveryLabels = {
  onto: "Branch to move it onto",
  force: "Take it although it is not proven",
  draft: "Open it as a draft",
  allowCiChanges: "I have read its changes to CI",
};

const rewordings: [RegExp, string][] = [
  [/^ +To go on with a higher budget(.*): espalier resume .*/gm, "Enter a higher budget$1."],
  [/ Watch it with "espalier logs .*/g, ""],
  [/, as in --agent \S+, or in/g, " in"],
  ...Object.entries(controls).map(([command, control]): [RegExp, string] => [
    new RegExp(`^ +(To .*): espalier ${command} .*`, "gm"),
    `$1, use ${control}.`,
  ]),
  [/ *(Add|espalier resume \S+) --accept-changes\.?/g, `To accept them, tick "${acceptLabel}".`],
  [/If the work is to mend (.*), use --allow-failing/g, "If the work is to mend $1, set allowFailing in the config"],
  [/use --allow-failing( \(allowFailing\))?/g, `use ${inRecheck(allowFailing)}`],
  [/in spite of --allow-failing/g, "although earlier failures are allowed"],
  [/or --allow-test-changes( \(allowTestChanges\))?/g, `or a ${inRecheck(allowTestChanges)}`],
  [/as in:? --check ("[^"]*")/g, "as in the config's checks: [$1]"],
  [/Give one with --check \(checks\)/g, "Add one to the config's checks"],
  [/Commit them, or say what to do: --uncommitted .*/g, "Commit them, and try again."],
  [/: espalier recheck \S+ --onto (\S+)/g, `: use Recheck, with $1 as "${deliveryLabels.onto}".`],
  [/: espalier apply \S+ --force/g, `, tick "${deliveryLabels.force}".`],
  [/: espalier pr \S+ --draft/g, `: tick "${deliveryLabels.draft}".`],
  [/: espalier pr \S+ --allow-ci-changes/g, `, tick "${deliveryLabels.allowCiChanges}".`],
];

/** For the words of the runtime and the command. What a test or an agent wrote is shown as it is. */
export function forPage(message: string): string {
  return rewordings.reduce((text, [advice, words]) => text.replace(advice, words), message);
}
