import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Ending {
  /** Null when a signal ended it, or it could not start. */
  code: number | null;
  /** The end of what it printed. */
  output: string;
}

/** It never rejects. */
export type Detached = Promise<Ending>;

const keptBytes = 16_384;

/** A file with no name. Unlike a pipe it outlives this process, and it leaves nothing to clean up. */
function namelessFile(folder: string, content = ""): number {
  const path = join(folder, `ui-${randomUUID()}`);
  writeFileSync(path, content, { flag: "wx", mode: 0o600 });
  const file = openSync(path, "r+");
  rmSync(path);
  return file;
}

function tailOf(file: number): string {
  const { size } = fstatSync(file);
  const tail = Buffer.alloc(Math.min(size, keptBytes));
  readSync(file, tail, 0, tail.length, size - tail.length);
  return tail.toString();
}

/** Runs this same `espalier` in a session of its own, with no shell. It goes on when this process ends. */
export async function detach(args: string[], { stateDir, stdin }: { stateDir: string; stdin?: string }): Detached {
  const [input, output] = [namelessFile(stateDir, stdin), namelessFile(stateDir)];
  try {
    const child = spawn(process.execPath, [...process.argv.slice(1, 2), ...args], {
      detached: true,
      stdio: [input, output, output],
    });
    const code = await new Promise<number | null>((resolve, reject) => child.on("exit", resolve).on("error", reject));
    return { code, output: tailOf(output) };
  } catch (error) {
    return { code: null, output: (error as Error).message };
  } finally {
    for (const file of [input, output]) closeSync(file);
  }
}
