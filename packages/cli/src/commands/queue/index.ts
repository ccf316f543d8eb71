import type { Command } from "commander";
import { amount, lazily, slots, uncommittedOption, wholeNumber, withBudgetOptions } from "../../options.js";
import { withRequestOptions, withSolveOptions, withWorkOptions } from "../solve/index.js";

function withQueueOptions(command: Command, all: string): Command {
  return command
    .option("--runs <n>", "how many runs work at once", slots, 2)
    .option("--max-usd <n>", `the most that ${all} may cost together`, amount)
    .option("--max-tokens <n>", `the most tokens that ${all} may use together`, wholeNumber)
    .option("--max-minutes <n>", "stop after this long; unfinished runs stay in the queue", amount)
    .option("--json", "print the summary as { items: [{ request, runId, status }] }");
}

export function addQueueCommands(program: Command): void {
  const requests = () => import("./requests.js");
  const queue = program.command("queue").description("collect requests, and work through them within one budget");
  withRequestOptions(withSolveOptions(queue.command("add"), "request", "{ request, runId, status }"))
    .description("add a request, to start from your files as they are now")
    .addOption(uncommittedOption())
    .action(lazily(async () => (await requests()).add));
  queue
    .command("list")
    .description("list the requests that are in the queue")
    .option("--json", "print { items: [{ request, runId, status }] }")
    .action(lazily(async () => (await requests()).list));
  queue
    .command("retry <runs...>")
    .description("put runs that have stopped back in the queue, to be resumed")
    .action(lazily(async () => (await requests()).retry));
  withQueueOptions(queue.command("run"), "all the runs")
    .description("work through the queue, and print a summary")
    .action(lazily(async () => (await import("./run.js")).runQueue));
  program.command("queue-job", { hidden: true }).action(lazily(async () => (await import("./job.js")).queueJob));

  withBudgetOptions(program.command("pr"))
    .description("prove a run's change on the remote's base branch, and open or update its pull request")
    .argument("[run]", "the run's id; default: the latest run")
    .option("--base <branch>", "the branch that it is for (default: the repository's default branch)")
    .option("--draft", "open a draft, even for a run that did not succeed")
    .option("--allow-ci-changes", "push a change to CI workflow files, which you have read")
    .option("--json", "print { runId, pullRequest }")
    .action(lazily(async () => (await import("../pr.js")).pr));
  withQueueOptions(withWorkOptions(program.command("watch")), "the runs of any 24 hours")
    .description("turn labelled issues into proven pull requests, and reviews into revisions")
    .option("--label <label>", "the label that asks for work", "espalier")
    .option("--base <branch>", "the branch that pull requests are for (default: the repository's default branch)")
    .option("--interval <seconds>", "the time between two looks at the issues", amount, 90)
    .option("--once", "look once, finish that work, and exit")
    .action(lazily(async () => (await import("./watch.js")).watch));
}
