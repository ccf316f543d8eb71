import { EspalierError, runWorkflow } from "@espalier/trellis-runtime";
import { parseOrRefuse, stateDirFor } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { printNote, reserveStdout } from "../display/terminal.js";
import { type InputFlags, readInput } from "../input/workflow-input.js";
import type { BudgetFlags, DetachFlags, ProofFlags } from "../options.js";
import { loadConfig } from "../project/config.js";
import { launchFor, loadWorkflow } from "../project/launch.js";
import { trellisInput } from "../project/trellis-workflow.js";
import { correctedCommand } from "./corrected-command.js";
import { budgetFrom, requireDetachFor, runInForeground } from "./foreground.js";

interface RunFlags extends InputFlags, BudgetFlags, DetachFlags, ProofFlags {
  maxConcurrency?: number;
  approvePlans?: boolean;
  runId?: string;
  json?: boolean;
}

function capAdvice(argv: string[], required: number): string {
  return `Run:\n  ${correctedCommand(argv, { "--max-concurrency": String(required) })}`;
}

/** The input with its defaults filled in, so that a later release resumes the run with the same limits. */
function pinTrellisInput(input: unknown, flags: RunFlags, argv: string[]): unknown {
  const pinned = parseOrRefuse(trellisInput, input, {
    what: 'The input of the workflow "trellis"',
    code: "invalid_input",
  });
  const [required, given] = [pinned.maxConcurrency, flags.maxConcurrency];
  if (given === required) return pinned;
  if (given === undefined)
    throw new CommandError(`Trellis needs --max-concurrency, even at its default. ${capAdvice(argv, required)}`);
  const raised = JSON.stringify({
    ...(input as object),
    ...(flags.prompt !== undefined && { prompt: undefined }),
    maxConcurrency: given,
  });
  const allowed = trellisInput.shape.maxConcurrency.safeParse(given).success;
  const other = allowed ? `\nOr, for ${given} at once:\n  ${correctedCommand(argv, { "--input": raised })}` : "";
  throw new CommandError(
    `--max-concurrency is ${given}, but the input maxConcurrency is ${required}. They must be equal. ${capAdvice(argv, required)}${other}`,
  );
}

export function runCommand(argv: string[]): (name: string, flags: RunFlags) => Promise<number> {
  return async (name, flags) => {
    reserveStdout();
    const cwd = process.cwd();
    const launch = launchFor(name, flags);
    const given = await readInput(flags);
    const input = launch.kind === "trellis" ? pinTrellisInput(given, flags, argv) : given;
    const config = await loadConfig(cwd);
    const { maxConcurrency, runId, json, detach, uncommitted } = flags;
    const run = { input, maxConcurrency, runId, cwd, launch, budget: budgetFrom(flags, config.budget) };
    const advise = (error: unknown): never => {
      const required = error instanceof EspalierError && error.requiredConcurrency;
      throw required ? new CommandError(`${error.message} ${capAdvice(argv, required)}`) : error;
    };
    if (detach)
      return (await import("./cluster/detached.js")).submit({ ...run, config, uncommitted, json }).catch(advise);
    requireDetachFor({ uncommitted });
    const workflow = await loadWorkflow(launch, config, cwd);
    return runInForeground({ config, stateDir: stateDirFor(cwd), json }, async (options) => {
      const result = await runWorkflow(workflow, { ...options, ...run }).catch(advise);
      const required = result.error?.requiredConcurrency;
      if (required) printNote(`This run's cap cannot change. ${capAdvice(argv, required)}`);
      return result;
    });
  };
}
