import { readRun, recheckRun } from "@espalier/trellis-runtime";
import { reserveStdout } from "../display/terminal.js";
import type { AgentFlags, BudgetFlags, ProofFlags } from "../options.js";
import { loadConfig } from "../project/config.js";
import { withRun } from "../project/journals.js";
import { recheckLaunchFor, recheckTermsOf } from "../project/launch.js";
import { enterRunFolder } from "../project/run-folder.js";
import { budgetFrom, runInForeground } from "./foreground.js";

interface RecheckFlags extends Pick<AgentFlags, "reviewer">, ProofFlags, BudgetFlags {
  onto?: string;
  request?: string;
  runId?: string;
  json?: boolean;
}

export function recheck(of: string, flags: RecheckFlags): Promise<number> {
  reserveStdout();
  return withRun(of, async (store) => {
    const { run } = await readRun(store.journal, of);
    const { cwd } = enterRunFolder(run, store.stateDir);
    const config = await loadConfig(cwd);
    const launch = recheckLaunchFor(run, flags);
    const terms = await recheckTermsOf(launch, config);
    const { onto, request, runId, json } = flags;
    return runInForeground({ ...store, config, json }, (options) =>
      recheckRun(of, {
        ...options,
        ...store,
        ...terms,
        onto,
        request,
        runId,
        launch,
        budget: budgetFrom(flags, config.budget),
      }),
    );
  });
}
