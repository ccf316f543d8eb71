// The files as the agent's commands see them. Under an overlay only a process in the sandbox can tell what those are,
// since a deletion or a replaced folder hides ignored files by marks that this process cannot read.

import * as fs from "node:fs/promises";
import { PassThrough } from "node:stream";
import { deserialize, serialize } from "node:v8";
import { runConfined, viewOf } from "@espalier/workspace";
import { sandboxOf, type Worktree } from "../request.js";
import { ToolProblem } from "../tools/task-tools.js";
import type { CommandContext } from "./commands.js";

export interface Disk {
  lstat(path: string): Promise<{ mode: number; size: number }>;
  realpath(path: string): Promise<string>;
  readdir(path: string): Promise<string[]>;
  readFile(path: string): Promise<Buffer>;
  mkdir(path: string, options: { recursive: true }): Promise<unknown>;
  writeFile(path: string, text: string): Promise<void>;
}

/** The worktree, with its paths on `disk`. */
export interface Files extends Worktree {
  disk: Disk;
}

/** Answers each line, which names a function of `node:fs` and its arguments, with a line. */
const SERVER = `
const [fs, v8] = [require("node:fs"), require("node:v8")];
const answer = (reply) => console.log(v8.serialize(reply).toString("base64"));
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, ...args] = v8.deserialize(Buffer.from(line, "base64"));
  try { answer({ value: fs[name + "Sync"](...args) }); }
  catch ({ message, syscall }) { answer({ error: { message, syscall } }); }
});`;

type Reply = { value?: unknown; error?: { message: string; syscall?: string } };

async function withConfinedDisk<T>({ request, worktree }: CommandContext, use: (disk: Disk) => Promise<T>): Promise<T> {
  const stdin = new PassThrough();
  const waiting: ((reply: Reply) => void)[] = [];
  const server = runConfined({
    command: process.execPath,
    args: ["-e", SERVER],
    cwd: worktree.root,
    env: { ...process.env, NODE_OPTIONS: undefined },
    stdin,
    onLine: (line) => waiting.shift()?.(deserialize(Buffer.from(line, "base64"))),
    confinement: { writable: [worktree.root], network: false },
    signal: request.signal,
    tag: request.processTag,
  });
  const ended = server.then(({ stderr }): never => {
    request.signal.throwIfAborted();
    throw new ToolProblem(`The files could not be reached. ${stderr}`);
  });
  const remote =
    (name: keyof Disk) =>
    async (...args: unknown[]): Promise<never> => {
      stdin.write(`${serialize([name, ...args]).toString("base64")}\n`);
      const { value, error } = await new Promise<Reply>((resolve) => waiting.push(resolve));
      if (error) throw Object.assign(new Error(error.message), error);
      return value as never;
    };
  const disk = {
    ...{ lstat: remote("lstat"), realpath: remote("realpath"), readdir: remote("readdir") },
    ...{ readFile: remote("readFile"), mkdir: remote("mkdir"), writeFile: remote("writeFile") },
  };
  try {
    return await Promise.race([use(disk), ended]);
  } finally {
    stdin.end();
    await server;
  }
}

export async function withFiles<T>(context: CommandContext, use: (files: Files) => Promise<T>): Promise<T> {
  const { request, worktree } = context;
  const { root, dir } = sandboxOf(request) ? await viewOf(worktree.dir, process.env) : worktree;
  if (dir === worktree.dir) return use({ ...worktree, disk: fs });
  return withConfinedDisk(context, (disk) => use({ root, dir, disk }));
}
