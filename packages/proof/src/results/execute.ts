import { spawn } from "node:child_process";
import { LineSplitter } from "./lines.js";

/** A shell script to run with `/bin/sh -c`. */
export interface Execution {
  script: string;
  cwd: string;
  /** The whole environment. */
  env: Record<string, string | undefined>;
  /** A folder that the script must be able to write. */
  scratch: string;
  /** Takes each line of standard output. The script sends its standard error there too. */
  onLine(line: string): void;
}

/** `exitCode` is null if the script was ended, and `output` is the last 16 KB that it printed. */
export type Execute = (execution: Execution) => Promise<{ exitCode: number | null; output: string }>;

const OUTPUT_CHARACTERS = 16 * 1024;
/** How long a process that left the script's group may keep the output open. */
const DRAIN_MS = 1000;

/** Runs the script unconfined. Whatever it started is ended when it exits, or when `signal` aborts. */
export function executePlainly({ script, cwd, env, onLine }: Execution, signal?: AbortSignal): ReturnType<Execute> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return resolve({ exitCode: null, output: "" });
    const child = spawn("/bin/sh", ["-c", script], { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const lines = new LineSplitter(onLine);
    let output = "";
    let drain: NodeJS.Timeout | undefined;
    const streams = [child.stdout, child.stderr];
    const endGroup = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // Nothing is left of it.
      }
    };
    for (const stream of streams) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output = (output + text).slice(-OUTPUT_CHARACTERS);
        if (stream === child.stdout) lines.write(text);
      });
    }
    signal?.addEventListener("abort", endGroup);
    child.on("error", (cause) => reject(new Error(`The check could not start in ${cwd}: ${cause.message}`, { cause })));
    child.on("exit", () => {
      endGroup();
      drain = setTimeout(() => streams.map((stream) => stream.destroy()), DRAIN_MS);
    });
    child.on("close", (exitCode) => {
      clearTimeout(drain);
      signal?.removeEventListener("abort", endGroup);
      lines.end();
      resolve({ exitCode, output });
    });
  });
}
