import type { Command } from "commander";
import {
  lazily,
  wholeNumber,
  withAgentOptions,
  withBudgetOptions,
  withDetachOptions,
  withProofOptions,
} from "../../options.js";

/** The options that say who works on a request, and how the result is proven. */
export function withWorkOptions(command: Command): Command {
  command
    .option("--rivals <n>", "let up to 8 workers try at once, and choose by each other's tests", wholeNumber)
    .option("--plan", "start with a planner, and not with one worker")
    .option("--approve-plans", "pause before each of the planner's programs, until you approve it")
    .option("--no-memory", "recall nothing from earlier runs, and keep nothing for later ones");
  return withProofOptions(withAgentOptions(command));
}

export function withSolveOptions(command: Command, text: string, json = "{ runId, status, output }"): Command {
  command.option("--file <path>", `read the ${text} from a file, or with "-" from standard input`);
  return withBudgetOptions(withWorkOptions(command))
    .option("--run-id <id>", "name the run")
    .option("--json", `print ${json}`);
}

export function withRequestOptions(command: Command): Command {
  return command
    .option("--issue <n>", "take the request from this issue on GitHub or Gitea", wholeNumber)
    .option("--pr", "start from the remote's base branch, and open a pull request if the run succeeds")
    .option("--base <branch>", "that base branch (default: the repository's default branch)")
    .argument("[request]", 'what you want, in quotes; "-" reads it from standard input')
    .allowExcessArguments();
}

export function addSolveCommands(program: Command): void {
  withDetachOptions(withRequestOptions(withSolveOptions(program.command("run"), "request")))
    .description("have a request met and proven, on a branch")
    .action(lazily(async () => (await import("./run.js")).run));
  withSolveOptions(program.command("revise"), "feedback")
    .description("start a new run from an earlier one's result, with your feedback")
    .usage('[options] [run] "feedback"')
    .argument("[run]", "the run's id; by default, the latest run")
    .argument("[feedback]", "what should be different, in quotes")
    .allowExcessArguments()
    .action(lazily(async () => (await import("./revise.js")).revise));
}
