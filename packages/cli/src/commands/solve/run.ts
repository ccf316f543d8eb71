import { runWorkflow } from "@espalier/trellis-runtime";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { reserveStdout } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { type Launch, requireCheckout } from "../../project/launch.js";
import { withholdTokens } from "../../pull/tokens.js";
import { requireDetachFor, runInForeground } from "../foreground.js";
import { planRequest, readRequest, requestTerms } from "./request.js";
import type { SolveFlags } from "./start.js";

export async function run(given: string | undefined, flags: SolveFlags, command: Command): Promise<number> {
  reserveStdout();
  const { json, detach, uncommitted } = flags;
  requireDetachFor(flags);
  if (detach && flags.pr)
    throw new CommandError(
      'Workers open no pull requests. Use "espalier queue add --pr", and then "espalier queue run".',
    );
  if (!detach && (flags.pr || flags.issue)) withholdTokens();
  const cwd = process.cwd();
  await requireCheckout(cwd);
  const config = await loadConfig(cwd);
  const request = await readRequest(given, { flags, command, config });
  const terms = await requestTerms(flags, { config, cwd, forWorkers: detach });
  const { workflow, options } = planRequest(terms, request);
  if (detach) {
    const { submitWorkflow } = await import("../cluster/detached.js");
    const { include: _include, ...sent } = options;
    return submitWorkflow(workflow, { ...sent, launch: options.launch as Launch, cwd, uncommitted, json });
  }
  return runInForeground({ config, stateDir: stateDirFor(cwd), json }, (driving) =>
    runWorkflow(workflow, { ...driving, ...options }),
  );
}
