import { type Command, Option } from "commander";
import { amount, collect, lazily, uncommittedOption, wholeNumber } from "../../options.js";

function withReportOptions(command: Command): Command {
  return command
    .option("--by <field>", "also group the agent tasks by role, work or a memory field; repeat it for more", collect)
    .option("--runs", "also list every run")
    .addOption(new Option("--json", "print JSON").conflicts("csv"))
    .option("--csv", "print CSV")
    .addOption(
      new Option("--table <name>", "print this table as CSV; default: trials, or the groups of --by")
        .choices(["trials", "arms", "comparisons", "curve"])
        .conflicts(["json", "by"]),
    )
    .option("--html <file>", "also write the report, with plots, to one file");
}

export function addExperimentCommands(program: Command): void {
  const experiment = program.command("experiment").description("compare memory, models or settings on your own tasks");
  const run = experiment
    .command("run <file>")
    .description("run an experiment, or go on with it if it is unfinished")
    .option("--id <id>", "name it, or go on with the one that has this id")
    .addOption(new Option("--fresh", "start anew, although an earlier one is unfinished").conflicts(["id", "rescore"]))
    .option("--rescore", "score its trials again, with the scorers as they are now")
    .option("--repetitions <n>", "instead of the file's", wholeNumber)
    .option("--max-concurrency <n>", "how many tasks run at once, over all trials", wholeNumber)
    .option("--max-usd <n>", "the most that the whole experiment may cost", amount)
    .option("--max-tokens <n>", "the most tokens that the whole experiment may use", wholeNumber)
    .option("--on-workers", "run the trials on the workers of ESPALIER_DATABASE_URL")
    .addOption(uncommittedOption())
    .option("--keep-banks", "keep the arms' copies of the bank when it has finished");
  withReportOptions(run).action(lazily(async () => (await import("./run.js")).run));
  withReportOptions(experiment.command("report [experiment]"))
    .description("report on an experiment, by its id or name; default: the latest")
    .addOption(new Option("--ordinary", "group the runs outside experiments instead, with --by").conflicts("table"))
    .action(lazily(async () => (await import("./report.js")).report));
  experiment
    .command("list")
    .description("list this project's experiments, newest first")
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./report.js")).list));
}
