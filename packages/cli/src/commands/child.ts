// Workers and the queue run each run in a process of its own, since a workflow is the user's code: it may crash, leak,
// block the event loop or change the process's folder.

import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { endTaggedProcesses, tagEnvironment } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { interruption } from "./foreground.js";

type Message<Result> = { result: Result } | { lost: string };

/** How long a run gets to stop its agents and save their work. */
const graceMs = 30_000;

/** Runs a hidden command of this same `espalier`, which calls `asChild`. Rejects if that gives no result. */
export async function runInChild<Result>(
  command: string,
  input: unknown,
  { interrupt, env, quiet }: { interrupt: AbortSignal; env?: NodeJS.ProcessEnv; quiet?: boolean },
): Promise<Result> {
  interrupt.throwIfAborted();
  const tag = randomUUID();
  const output = quiet ? "ignore" : "inherit";
  const child = fork(process.argv[1] as string, [command], {
    env: { ...process.env, ...tagEnvironment(tag), ...env },
    // Ctrl-C in the terminal is for the parent, which decides when its runs stop.
    detached: true,
    stdio: ["pipe", output, output, "ipc"],
  });
  let received: Message<Result> | undefined;
  let killing: NodeJS.Timeout | undefined;
  const stop = (): void => {
    child.kill("SIGTERM");
    killing = setTimeout(() => child.kill("SIGKILL"), graceMs);
  };
  child.on("message", (message: Message<Result>) => {
    received = message;
  });
  child.stdin?.on("error", () => {}).end(JSON.stringify(input));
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

/** The child's side. `interrupt` also fires if the parent dies. `parent` is the command that people should use. */
export async function asChild<Input>(
  parent: string,
  work: (input: Input, interrupt: AbortSignal) => Promise<unknown>,
): Promise<number> {
  if (!process.send) throw new CommandError(`Only "espalier ${parent}" runs this. Use that.`);
  const orphaned = new AbortController();
  process.on("disconnect", () => orphaned.abort());
  if (!process.connected) return 1;
  const interrupt = AbortSignal.any([interruption(), orphaned.signal]);
  const message: Message<unknown> = await work((await json(process.stdin)) as Input, interrupt).then(
    (result) => ({ result: result ?? null }),
    (error: unknown) => ({ lost: messageOf(error) }),
  );
  await new Promise((sent) => process.send?.(message, undefined, {}, sent));
  return 0;
}
