import { setTimeout as sleep } from "node:timers/promises";
import { databaseUrl, messageOf } from "@espalier/trellis-runtime/internal";
import { limitWords } from "../../display/queue.js";
import { logLine, oneLine, printNote } from "../../display/terminal.js";
import { fetchBase } from "../../pull/host.js";
import { requirePrices } from "../../queue/preflight.js";
import { type QueueFlags, type Session, withQueue } from "../../queue/session.js";
import { conclude } from "../../queue/summary.js";
import { Starter } from "../../watch/starter.js";
import { Watcher } from "../../watch/watcher.js";
import { requestTerms } from "../solve/request.js";
import type { SolveFlags } from "../solve/start.js";

interface WatchFlags extends QueueFlags, SolveFlags {
  label: string;
  interval: number;
  once?: boolean;
}

const day = 24 * 60 * 60_000;

/** Finds what is wrong with the token, the label or the project, before anything is queued. */
async function openWatcher(session: Session, flags: WatchFlags): Promise<Watcher> {
  const { label, maxUsd: _usd, maxTokens: _tokens, maxMinutes: _minutes, ...work } = flags;
  const host = await session.host();
  const { forge } = host;
  await forge.requireLabel(label);
  const [self, base] = [await forge.self(), flags.base ?? (await forge.defaultBranch())];
  await fetchBase(await host.branches(), base);
  const terms = await requestTerms(work, {
    config: session.config,
    cwd: process.cwd(),
    forWorkers: databaseUrl() !== undefined,
    each: true,
  });
  if (!databaseUrl()) requirePrices(terms.solveTerms, session.limits);
  const most = limitWords({ ...session.limits, timeMs: undefined });
  printNote(
    most ? `Budget: ${most} for all runs of any 24 hours.` : "Budget: none for all runs together. --max-usd sets one.",
  );
  logLine(`Watching ${forge.repository} for the label ${oneLine(label)}, as ${self}.`);
  return new Watcher(session, { host, label, self, starter: new Starter(session, { host, terms, base }) });
}

/** Polls at each interval. In between, it tells the threads of runs as they end. */
async function keepWatching(session: Session, watcher: Watcher, intervalMs: number): Promise<void> {
  const { signal } = session;
  let [nextPoll, problem, woken] = [0, "", new AbortController()];
  signal.addEventListener("abort", () => woken.abort());
  session.onSettled = ({ run }) => {
    watcher.visits.noteEnd(run.runId);
    woken.abort();
  };
  while (!signal.aborted) {
    woken = new AbortController();
    const isDue = Date.now() >= nextPoll;
    if (isDue) nextPoll = Date.now() + intervalMs;
    try {
      await (isDue ? watcher.poll() : watcher.visitAll());
      problem = "";
    } catch (error) {
      if (!signal.aborted && problem !== messageOf(error)) logLine(`The next look will try again: ${messageOf(error)}`);
      problem = messageOf(error);
    }
    await sleep(Math.min(day, Math.max(0, nextPoll - Date.now())), undefined, { signal: woken.signal }).catch(() => {});
  }
}

export function watch(flags: WatchFlags): Promise<number> {
  const patienceMs = flags.once ? 10 * 60_000 : day;
  return withQueue(flags, { name: "watch", windowMs: day, patienceMs }, async (session) => {
    const { queue, account, signal } = session;
    const watcher = await openWatcher(session, flags);
    const since = Date.now();
    const summarize = (waiting: string[]): Promise<number> => {
      const worked = [...account.entries].flatMap(([runId, { at }]) => (at >= since ? runId : []));
      return conclude(session, [...worked, ...waiting], flags.json);
    };
    if (!flags.once) {
      const [waiting] = await Promise.all([
        queue.work(() => false),
        keepWatching(session, watcher, flags.interval * 1000),
      ]);
      await summarize(waiting);
      return 0;
    }
    session.onSettled = ({ run }) => watcher.visits.noteEnd(run.runId);
    let isWhole = await watcher.poll();
    const waiting = await queue.work(async () => {
      isWhole = await watcher.visitAll();
      return true;
    });
    await summarize(waiting);
    return session.interrupted.aborted ? 130 : isWhole || signal.aborted ? 0 : 1;
  });
}
