import { createReadStream } from "node:fs";
import { CommandError } from "../command-error.js";

const maxBytes = 256 * 2 ** 20;

export interface Source {
  /** For errors. */
  name: string;
  text: string;
}

/** A UTF-8 file, or standard input for `-`. */
export async function readText(path: string): Promise<Source> {
  const name = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > maxBytes) throw new Error("it is larger than 256 MB");
      chunks.push(chunk);
    }
    return { name, text: new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)) };
  } catch (error) {
    const problem = error instanceof TypeError ? "it is not UTF-8. Save it as UTF-8" : (error as Error).message;
    throw new CommandError(`Cannot read ${name}: ${problem}.`);
  }
}
