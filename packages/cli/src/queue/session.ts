// Sets a queue up for the project, as `queue run` and `watch` both need it.

import { join } from "node:path";
import type { Budget } from "@espalier/trellis-runtime";
import { databaseUrl, holdLock, stateDirFor } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { budgetFrom, interruption } from "../commands/foreground.js";
import { eventWords, settledWords } from "../display/queue.js";
import { logLine, reserveStdout } from "../display/terminal.js";
import type { BudgetFlags } from "../options.js";
import { type Config, loadConfig } from "../project/config.js";
import { type Store, withWritableJournal } from "../project/journals.js";
import { requireCheckout } from "../project/launch.js";
import type { Host } from "../pull/host.js";
import { Account } from "./account.js";
import { driveHere, driveOnWorkers } from "./drivers.js";
import { ownName, runsInQueue } from "./members.js";
import { requireSettings } from "./preflight.js";
import { Queue } from "./queue.js";
import { configsOf } from "./run-config.js";
import { settler } from "./settle.js";
import type { Item } from "./standing.js";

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
    const account = await Account.open(journal, { name: ownName(name), windowMs });
    const interrupted = interruption();
    const timeIsUp = new AbortController();
    const isLate = (): boolean => account.usedMs >= (limits.timeMs ?? Infinity);
    const clock = setInterval(() => isLate() && timeIsUp.abort(), 250);
    const signal = AbortSignal.any([interrupted, timeIsUp.signal]);
    const host = once(async () => (await import("../pull/host.js")).openHost({ cwd, stateDir, config }, signal));
    const configOf = configsOf(store, config);
    const [here, onWorkers] = [driveHere(store), driveOnWorkers(store)];
    const queue = new Queue({
      ...{ journal, account, limits, signal, runs: flags.runs },
      members: () => runsInQueue(store),
      drive: (item, stop) => (item.run.detached ? onWorkers : here)(item, stop),
      onEvent: (event) => logLine(eventWords(event, { onWorkers: databaseUrl() !== undefined })),
      settle: settler({
        ...{ store, configOf, host, patienceMs, signal },
        onQueued: () => queue.refresh(),
        onProblem: (runId, message) => logLine(`${runId} has no pull request yet: ${message}`),
        onSettled(item) {
          logLine(settledWords(item));
          session.onSettled?.(item);
        },
      }),
    });
    const session: Session = { store, config, queue, account, limits, host, signal, interrupted };
    return requireSettings({ store, limits, configOf, host })
      .then(() => use(session))
      .finally(() => clearInterval(clock));
  }).finally(() => lock.close());
}
