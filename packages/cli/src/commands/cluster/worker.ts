import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { startWorker, type Worker, type WorkerEvent } from "@espalier/cluster";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import { count } from "@espalier/trellis-runtime/projection";
import { probeSandbox } from "@espalier/workspace";
import { CommandError } from "../../command-error.js";
import { logLine } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { requireDatabase } from "../../project/journals.js";
import { runInChild } from "../child.js";

interface WorkerFlags {
  runs: number;
  port?: number;
  host?: string;
  drainSeconds: number;
}

const repeatAfterMs = 60_000;

function wordsFor(event: WorkerEvent): string {
  if (event.type === "worker.problem") return `problem: ${event.message}`;
  const { runId, delivery } = event.assignment;
  if (event.type === "run.taken") return `${runId} taken${delivery > 1 ? `, delivery ${delivery}` : ""}`;
  if (event.type === "run.lost") return `${runId} goes back to the queue: ${event.message}`;
  if (event.status === "stale") return `${runId} needs no worker any more`;
  if (event.status === "interrupted") return `${runId} handed back`;
  return `${runId} ${event.status}${event.error ? `: ${event.error.message}` : ""}`;
}

/** During an outage each poll fails in the same way, several times a second. */
function eventLog(): (event: WorkerEvent) => void {
  let quietUntil = 0;
  return (event) => {
    if (event.type === "worker.problem" && performance.now() < quietUntil) return;
    quietUntil = event.type === "worker.problem" ? performance.now() + repeatAfterMs : 0;
    logLine(wordsFor(event));
  };
}

/** The first signal starts the drain. Its time running out, or a second signal, ends it. */
function stopSignals(drainSeconds: number): { draining: AbortSignal; deadline: AbortSignal } {
  const [draining, deadline] = [new AbortController(), new AbortController()];
  let firstAt: number | undefined;
  for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) {
    process.on(name, () => {
      firstAt ??= performance.now();
      // A wrapper such as npm passes on the signal that was also sent here.
      setTimeout(() => deadline.abort(), performance.now() - firstAt > 500 ? 0 : drainSeconds * 1000);
      draining.abort();
    });
  }
  return { draining: draining.signal, deadline: deadline.signal };
}

/** A worker that cannot confine commands would look healthy, and fail each run that it took from the others. */
async function requireSandbox(): Promise<void> {
  const probe = await probeSandbox();
  if (probe.ok || (await loadConfig(process.cwd())).sandbox === false) return;
  throw new CommandError(
    `This worker cannot sandbox commands, so it takes no runs. ${probe.problem} To run commands unconfined instead, set sandbox: false in the config of its clone.`,
  );
}

export async function worker({ runs, port, host, drainSeconds }: WorkerFlags): Promise<number> {
  if (host !== undefined && port === undefined) throw new CommandError("--host needs --port.");
  const url = requireDatabase("A worker");
  const stateDir = stateDirFor(process.cwd());
  await requireSandbox();
  let started: Worker | undefined;
  if (port !== undefined) {
    const isReady = async (): Promise<boolean> => (await started?.isReady()) ?? false;
    const server = await (await import("./health.js")).serveHealth({ host: host ?? "127.0.0.1", port, isReady });
    const { address, port: chosen } = server.address() as AddressInfo;
    logLine(`serving /healthz, /readyz and /metrics on ${address} port ${chosen}`);
  }
  const { draining, deadline } = stopSignals(drainSeconds);
  started = await startWorker({
    url,
    runs,
    // The child moves into a worktree, where it could find neither its state nor its project.
    drive: (assignment, interrupt) =>
      runInChild("worker-run", assignment, {
        interrupt,
        env: { ESPALIER_HOME: stateDir, ESPALIER_PROJECT: assignment.project },
      }),
    onEvent: eventLog(),
  });
  logLine(`worker ${started.name} is ready for ${count(runs, "run")} at once, in the project ${started.project}`);
  if (!draining.aborted) await once(draining, "abort");
  logLine(`draining for up to ${count(drainSeconds, "second")}; a second signal hands the runs back now`);
  await started.drain(deadline);
  logLine("stopped");
  return 0;
}
