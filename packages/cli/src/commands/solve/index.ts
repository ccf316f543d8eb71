import type { Command } from "commander";
import {
  lazily,
  wholeNumber,
  withAgentOptions,
  withBudgetOptions,
  withDetachOptions,
  withProofOptions,
} from "../../options.js";

function withSolveOptions(command: Command, text: string): Command {
  command
    .option("--file <path>", `read the ${text} from a file, or with "-" from standard input`)
    .option("--rivals <n>", "let up to 8 workers try at once, and choose by each other's tests", wholeNumber)
    .option("--plan", "start with a planner, and not with one worker")
    .option("--approve-plans", "pause before each of the planner's programs, until you approve it");
  return withBudgetOptions(withProofOptions(withAgentOptions(command)))
    .option("--run-id <id>", "name the run")
    .option("--json", "print { runId, status, output }");
}

export function addSolveCommands(program: Command): void {
  withDetachOptions(withSolveOptions(program.command("run"), "request"))
    .description("have a request met and proven, on a branch")
    .argument("[request]", 'what you want, in quotes; "-" reads it from standard input')
    .allowExcessArguments()
    .action(lazily(async () => (await import("./run.js")).run));
  withSolveOptions(program.command("revise"), "feedback")
    .description("start a new run from an earlier one's result, with your feedback")
    .usage('[options] [run] "feedback"')
    .argument("[run]", "the run's id; by default, the latest run")
    .argument("[feedback]", "what should be different, in quotes")
    .allowExcessArguments()
    .action(lazily(async () => (await import("./revise.js")).revise));
}
