import { type Command, Option } from "commander";
import { amount, collect, lazily, uncommittedOption, wholeNumber, withAgentOptions } from "../../options.js";

function withReportOptions(command: Command): Command {
  return command
    .option("--by <field>", "also group the agent tasks by role, work or a memory field; repeat it for more", collect)
    .option("--compare <arms...>", "also compare the first of two arms with the second")
    .option("--runs", "also list every run")
    .addOption(new Option("--json", "print JSON").conflicts("csv"))
    .option("--csv", "print CSV")
    .addOption(
      new Option("--table <name>", "print this table as CSV; default: trials, or that of --by or --compare")
        .choices(["trials", "arms", "comparisons", "pairs", "curve"])
        .conflicts(["json", "by", "compare"]),
    )
    .option("--html <file>", "also write the report, with plots, to one file");
}

/** The options of the commands that run trials. */
function withRunOptions(command: Command): Command {
  return command
    .option("--id <id>", "name it, or go on with the one that has this id")
    .addOption(new Option("--fresh", "start anew, although an earlier one is unfinished").conflicts(["id", "rescore"]))
    .option("--rescore", "score its trials again, with the scorers as they are now")
    .option("--repetitions <n>", "how often each arm takes each case", wholeNumber)
    .option("--max-concurrency <n>", "how many tasks run at once, over all trials", wholeNumber)
    .option("--max-usd <n>", "the most that the whole experiment may cost", amount)
    .option("--max-tokens <n>", "the most tokens that the whole experiment may use", wholeNumber)
    .addOption(
      new Option("--dry-run", "only give its likely cost and its power").conflicts([
        "csv",
        "table",
        "html",
        "by",
        "compare",
        "runs",
        "rescore",
      ]),
    )
    .option("--keep-banks", "keep the arms' copies of the bank when it has finished");
}

export function addExperimentCommands(program: Command): void {
  const experiment = program
    .command("experiment")
    .description("compare strategies, memory or models on your own tasks");
  const cheapest = experiment
    .command("cheapest")
    .description("find which strategy solves your mined cases at the least cost; without a cap, only give a forecast")
    .option(
      "--arms <names>",
      "some of agent, ladder, rivals and trellis, each also as in ladder+memory, between commas",
    )
    .option("--cases <file>", 'take these cases, and not those of "experiment mine"')
    .option("--limit <n>", "take only this many cases, the latest", wholeNumber)
    .option("--readable <path>", "let the trials read this too, such as a sibling folder; repeat it for more", collect)
    .option("--trust-agents", "run although nothing keeps the agents from the hidden tests");
  withReportOptions(withRunOptions(withAgentOptions(cheapest))).action(
    lazily(async () => (await import("./cheapest.js")).cheapest),
  );
  const run = withRunOptions(experiment.command("run <file>"))
    .description("run an experiment, or go on with it if it is unfinished")
    .option("--on-workers", "run the trials on the workers of ESPALIER_DATABASE_URL")
    .addOption(uncommittedOption());
  withReportOptions(run).action(lazily(async () => (await import("./run.js")).run));
  withReportOptions(experiment.command("report [experiment]"))
    .description("report on an experiment, by its id or name; default: the latest")
    .addOption(
      new Option("--ordinary", "group the runs outside experiments instead, with --by").conflicts(["table", "compare"]),
    )
    .action(lazily(async () => (await import("./report.js")).report));
  experiment
    .command("mine [revision]")
    .description("make cases from the commits whose tests fail on their parent; it calls no model")
    .option("--count <n>", "stop when there are this many cases; default: 30", wholeNumber)
    .option("--check <command>", "a command that runs the tests; repeat it for more", collect)
    .option("--allow-failing", "keep a commit although some of its tests fail both before and after it")
    .option("--out <file>", "the JSON Lines file of the cases; default: one in the state folder")
    .option("--fresh", "examine every commit again, and replace the cases mined before")
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./mine.js")).mine));
  experiment
    .command("list")
    .description("list this project's experiments, newest first")
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./report.js")).list));
}
