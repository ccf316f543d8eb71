// A worker runs each run in a process of its own, since a workflow is the user's code: it may crash, leak, block the
// event loop or change the process's folder.

import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Assignment, AssignmentResult } from "@espalier/cluster";
import { endTaggedProcesses, tagEnvironment } from "@espalier/workspace";

export type ChildMessage = { result: AssignmentResult } | { lost: string };

/** How long a run gets to stop its agents and save their work. */
const graceMs = 30_000;

export async function runInChild(
  assignment: Assignment,
  { interrupt, stateDir }: { interrupt: AbortSignal; stateDir: string },
): Promise<AssignmentResult> {
  interrupt.throwIfAborted();
  const tag = randomUUID();
  const child = fork(process.argv[1] as string, ["worker-run"], {
    env: { ...process.env, ...tagEnvironment(tag), ESPALIER_HOME: stateDir },
    // Ctrl-C in the terminal is for the worker, which decides when its runs stop.
    detached: true,
    stdio: ["pipe", "inherit", "inherit", "ipc"],
  });
  let received: ChildMessage | undefined;
  let killing: NodeJS.Timeout | undefined;
  const stop = (): void => {
    child.kill("SIGTERM");
    killing = setTimeout(() => child.kill("SIGKILL"), graceMs);
  };
  child.on("message", (message: ChildMessage) => {
    received = message;
  });
  child.stdin?.on("error", () => {}).end(JSON.stringify(assignment));
  interrupt.addEventListener("abort", stop);
  try {
    const [code, signal] = await once(child, "close");
    if (received && "result" in received) return received.result;
    throw new Error(received?.lost ?? `Its process ended with ${signal ?? code}.`);
  } finally {
    interrupt.removeEventListener("abort", stop);
    clearTimeout(killing);
    await endTaggedProcesses(tag);
  }
}
