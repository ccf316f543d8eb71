// Sets a queue up for the project, as `queue run` and `watch` both need it.

import { join } from "node:path";
import type { Budget } from "@espalier/trellis-runtime";
import { databaseUrl, holdLock, stateDirFor } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { budgetFrom, interruption } from "../commands/foreground.js";
import { eventWords, settledWords } from "../display/queue.js";
import { logLine, oneLine, reserveStdout } from "../display/terminal.js";
import type { AgentFlags, BudgetFlags } from "../options.js";
import { agentsIn, castFor } from "../project/cast.js";
import { type Config, loadConfig } from "../project/config.js";
import { type Store, withWritableJournal } from "../project/journals.js";
import { requireCheckout } from "../project/launch.js";
import type { Host } from "../pull/host.js";
import { Account } from "./account.js";
import { driveHere, driveOnWorkers } from "./drivers.js";
import { ownName, runsInQueue } from "./members.js";
import { Queue } from "./queue.js";
import { settler } from "./settle.js";
import { type Item, itemOf } from "./standing.js";

export interface QueueFlags extends BudgetFlags {
  runs: number;
  json?: boolean;
}

export interface Session {
  store: Store;
  config: Config;
  queue: Queue;
  account: Account;
  limits: Budget;
  host(): Promise<Host>;
  /** Fires on an interruption, or when the time is up. */
  signal: AbortSignal;
  interrupted: AbortSignal;
  /** Is told of each request that has its result. */
  onSettled?(item: Item): void;
}

/** A fault of the project's settings would end every run in the queue, so it is found before the first starts. */
async function requireAgents(store: Store, config: Config, limits: Budget): Promise<void> {
  const casts = new Map<string, AgentFlags>();
  for (const { runId } of await runsInQueue(store)) {
    const { launch, detached } = itemOf(await store.journal.read(runId)).run;
    const { kind, agent, reviewer } = Object(launch) as AgentFlags & { kind?: string };
    if (!detached && kind === "solve") casts.set(JSON.stringify([agent, reviewer]), { agent, reviewer });
  }
  // A name that only some requests use fails those alone.
  for (const names of casts.size === 1 ? casts.values() : []) requirePrices(await castFor(config, names), limits);
}

export function requirePrices(cast: Parameters<typeof agentsIn>[0], { usd }: Budget): void {
  const unpriced = usd !== undefined && agentsIn(cast).find(({ priced }) => priced === false);
  if (!unpriced) return;
  throw new CommandError(
    `--max-usd cannot hold, since the price of ${oneLine(unpriced.id)} is not known. Give the agent a price, or use --max-tokens.`,
  );
}

function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let made: Promise<Value> | undefined;
  return () => {
    made ??= make().catch((error: unknown) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

export async function withQueue(
  flags: QueueFlags,
  { name, windowMs, patienceMs }: { name: string; windowMs?: number; patienceMs: number },
  use: (session: Session) => Promise<number>,
): Promise<number> {
  reserveStdout();
  const cwd = process.cwd();
  await requireCheckout(cwd);
  const [config, stateDir, limits] = [await loadConfig(cwd), stateDirFor(cwd), budgetFrom(flags) ?? {}];
  const lock = await holdLock(join(stateDir, ownName("queue-lock")));
  if (!lock)
    throw new CommandError(
      'Another "espalier queue run" or "espalier watch" is working on this project\'s queue, and takes what you add to it. Stop that one to change the budget.',
      1,
    );
  return withWritableJournal(stateDir, async (journal) => {
    const store = { journal, stateDir };
    await requireAgents(store, config, limits);
    const account = await Account.open(journal, { name: ownName(name), windowMs });
    const interrupted = interruption();
    const timeIsUp = new AbortController();
    const isLate = (): boolean => account.usedMs >= (limits.timeMs ?? Infinity);
    const clock = setInterval(() => isLate() && timeIsUp.abort(), 250);
    const signal = AbortSignal.any([interrupted, timeIsUp.signal]);
    const host = once(async () => (await import("../pull/host.js")).openHost({ cwd, stateDir, config }, signal));
    const [here, onWorkers] = [driveHere(store), driveOnWorkers(store)];
    const queue = new Queue({
      ...{ journal, account, limits, signal, runs: flags.runs },
      members: () => runsInQueue(store),
      drive: (item, stop) => (item.run.detached ? onWorkers : here)(item, stop),
      onEvent: (event) => logLine(eventWords(event, { onWorkers: databaseUrl() !== undefined })),
      settle: settler({
        ...{ store, config, host, patienceMs, signal },
        onQueued: () => queue.refresh(),
        onProblem: (runId, message) => logLine(`${runId} has no pull request yet: ${message}`),
        onSettled(item) {
          logLine(settledWords(item));
          session.onSettled?.(item);
        },
      }),
    });
    const session: Session = { store, config, queue, account, limits, host, signal, interrupted };
    return use(session).finally(() => clearInterval(clock));
  }).finally(() => lock.close());
}
