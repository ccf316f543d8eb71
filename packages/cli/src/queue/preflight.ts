// A fault of the project's settings would end every run in the queue, so it is found before the first starts.

import type { Budget, RunView } from "@espalier/trellis-runtime";
import { CommandError } from "../command-error.js";
import { oneLine } from "../display/terminal.js";
import type { AgentFlags } from "../options.js";
import { agentsIn, castFor } from "../project/cast.js";
import type { Store } from "../project/journals.js";
import type { Host } from "../pull/host.js";
import { originOf } from "../pull/origin.js";
import { runsInQueue } from "./members.js";
import type { ConfigOf } from "./run-config.js";
import { itemOf } from "./standing.js";

interface Settings {
  store: Store;
  limits: Budget;
  configOf: ConfigOf;
  host(): Promise<Host>;
}

export function requirePrices(cast: Parameters<typeof agentsIn>[0], { usd }: Budget): void {
  const unpriced = usd !== undefined && agentsIn(cast).find(({ priced }) => priced === false);
  if (!unpriced) return;
  throw new CommandError(
    `--max-usd cannot hold, since the price of ${oneLine(unpriced.id)} is not known. Give the agent a price, or use --max-tokens.`,
  );
}

export async function requireSettings({ store, limits, configOf, host }: Settings): Promise<void> {
  const casts = new Map<string, [RunView, AgentFlags]>();
  let needsHost = false;
  for (const { runId } of await runsInQueue(store)) {
    const { run } = itemOf(await store.journal.read(runId));
    const { kind, agent, reviewer } = Object(run.launch) as AgentFlags & { kind?: string };
    if (!run.detached && kind === "solve")
      casts.set(JSON.stringify([run.cwd, agent, reviewer]), [run, { agent, reviewer }]);
    needsHost ||= originOf(run).pr !== undefined;
  }
  // A name or a config that only some requests use fails those alone.
  for (const [run, names] of casts.size === 1 ? casts.values() : [])
    requirePrices(await castFor(await configOf(run), names), limits);
  if (!needsHost) return;
  // A host that is down may be back when the first run has ended.
  await host()
    .then(({ forge }) => forge.defaultBranch())
    .catch((error: unknown) => (Object(error).transient ? undefined : Promise.reject(error)));
}
