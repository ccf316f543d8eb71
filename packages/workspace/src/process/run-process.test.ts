import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { setEnv, tempFolder, write } from "../../test/folders.js";
import { isRunning, otherProcess } from "../../test/processes.js";
import { endTaggedProcesses, runProcess, tagEnvironment } from "../index.js";
import { parsePs } from "./table.js";
import { selectTargets } from "./tags.js";

const sh = (script, options = {}) => runProcess({ command: "sh", args: ["-c", script], cwd: "/", ...options });
const node = (script, options = {}) =>
  runProcess({ command: process.execPath, args: ["-e", script], cwd: "/", ...options });
const detach = (options = "") => `{
  const child = require("child_process").spawn("/bin/sleep", ["300"], { detached: true, stdio: "inherit", ${options} });
  child.unref();
  console.log(child.pid);
}`;

describe("runProcess", () => {
  it("reports the exit code and both streams", async () => {
    const result = await sh("echo out; sleep 0.1; echo err >&2; exit 3");
    expect(result).toEqual({ exitCode: 3, stdout: "out\n", stderr: "err\n", output: "out\nerr\n", truncated: false });
  });

  it("tells a missing program from a missing folder and a file that is not executable", async () => {
    const cwd = tempFolder();
    write(cwd, { plain: "text" });
    await expect(runProcess({ command: "no-such-program", cwd })).rejects.toMatchObject({ code: "command_not_found" });
    await expect(sh("true", { cwd: join(cwd, "gone") })).rejects.toThrow(/gone does not exist/);
    await expect(runProcess({ command: "./plain", cwd })).rejects.toThrow(/not executable/);
  });

  it("closes standard input, and survives a program that does not read it", async () => {
    expect((await sh("wc -c", { stdin: "x".repeat(300_000) })).stdout.trim()).toBe("300000");
    expect((await sh("cat")).exitCode).toBe(0);
    expect((await sh("exit 0", { stdin: "x".repeat(5_000_000) })).exitCode).toBe(0);
  });

  it("keeps the end of the output, in whole characters, and still delivers every line", async () => {
    const lines = [];
    const result = await node(`process.stdout.write("€".repeat(1e6) + "\\r\\n\\n€€€")`, {
      keepBytes: 8,
      onLine: (line) => lines.push(line),
    });
    expect(result).toMatchObject({ stdout: "€€", truncated: true });
    expect(lines).toEqual(["€".repeat(1e6), "", "€€€"]);
  });

  it("joins a character that is split around output on the other stream", async () => {
    const result = await sh("printf '\\342\\202'; sleep 0.1; printf x >&2; sleep 0.1; printf '\\254'");
    expect(result).toMatchObject({ stdout: "€", output: "x€" });
  });

  it("stops a program whose line never ends", async () => {
    await expect(sh("cat /dev/zero", { onLine() {} })).rejects.toMatchObject({ code: "output_too_large" });
    await expect(sh("yes", { maxBytes: 2 ** 20 })).rejects.toThrow("printed more than 1 MiB");
    expect((await sh("printf abc; echo more >&2", { maxBytes: 3 })).stdout).toBe("abc");
  });

  it("can cut a long line instead, and reads the lines after it", async () => {
    const lengths = [];
    const onLine = (line) => lengths.push(line.length);
    await sh("head -c 40000000 /dev/zero; echo; echo last", { onLine, cutLongLines: true });
    expect(lengths).toEqual([expect.toSatisfy((length) => length > 0 && length <= 2 ** 25), 4]);
  });

  it("ends the program when onLine throws", async () => {
    const error = await sh("echo $$; sleep 300", {
      onLine(line) {
        throw new Error(line);
      },
    }).catch((error) => error);
    expect(error.message).toMatch(/^\d+$/);
    expect(isRunning(error.message)).toBe(false);
  });

  it("ends descendants that hold the pipes, left the session or cleared their environment", async () => {
    for (const result of [await node(detach()), await sh("env -i sleep 300 & echo $!")]) {
      expect(result.exitCode).toBe(0);
      expect(isRunning(result.stdout.trim())).toBe(false);
    }
  });

  it("does not wait for a descendant that it cannot find", async () => {
    const result = await node(detach("env: {}"));
    onTestFinished(() => void process.kill(Number(result.stdout), "SIGKILL"));
    expect(result.exitCode).toBe(0);
  });

  it("on abort sends SIGTERM, then SIGKILL", async () => {
    const controller = new AbortController();
    const result = await node(
      `process.on("SIGTERM", () => console.log("term")); setInterval(() => {}, 1000); ${detach("env: {}")}`,
      { signal: controller.signal, onLine: () => controller.abort() },
    );
    const [pid, last] = result.stdout.split("\n");
    expect([result.exitCode, last, isRunning(pid)]).toEqual([null, "term", false]);
  });

  it("starts nothing once aborted", async () => {
    const cwd = tempFolder();
    expect((await sh("touch ran", { cwd, signal: AbortSignal.abort() })).exitCode).toBeNull();
    expect(existsSync(join(cwd, "ran"))).toBe(false);
  });

  it("ends the program when its caller is killed", async () => {
    const script = `${detach()} ${detach("detached: false, env: {}")} setInterval(() => {}, 1000);`;
    const caller = otherProcess(
      `await api.runProcess({ command: process.execPath, args: ["-e", ${JSON.stringify(script)}], cwd: "/", onLine: console.log });`,
    );
    const [detached, child] = [await caller.nextLine(), await caller.nextLine()];
    const watched = process.platform === "linux" ? [detached, child] : [child];
    expect(watched.every(isRunning)).toBe(true);
    await caller.kill();
    await expect.poll(() => watched.some(isRunning), { timeout: 30_000 }).toBe(false);
  });
});

describe("tags", () => {
  it("ends the processes of one tag only", async () => {
    const start = (tag) =>
      new Promise((resolve) => {
        const done = sh("echo $$; exec sleep 300", { tag, onLine: (pid) => resolve({ pid, done }) });
      });
    const tag = `any text = é\n${randomUUID()}`;
    const [first, second] = [await start(tag), await start(`${tag}2`)];
    expect(await endTaggedProcesses(tag)).toBe(1);
    expect([isRunning(first.pid), isRunning(second.pid)]).toEqual([false, true]);
    expect(await endTaggedProcesses(`${tag}2`)).toBe(1);
    expect((await Promise.all([first.done, second.done])).map((result) => result.exitCode)).toEqual([null, null]);
  });

  it("passes this process's tags on, even with a given environment", async () => {
    setEnv(tagEnvironment("outer"));
    const { stdout } = await runProcess({ command: "/usr/bin/env", cwd: "/", env: {}, tag: "inner" });
    for (const tag of ["outer", "inner"]) expect(stdout).toContain(Object.keys(tagEnvironment(tag))[0]);
  });

  it("spares the caller and its ancestors", () => {
    const table = [
      { pid: 10, parent: 1, group: 10, marked: true },
      { pid: 11, parent: 10, group: 10, marked: true },
      { pid: 20, parent: 1, group: 20, marked: true },
      { pid: 21, parent: 20, group: 21, marked: false },
      { pid: 30, parent: 10, group: 30, marked: false },
    ];
    expect(selectTargets(table, { self: 11, known: new Set() })).toEqual([20, 21]);
  });

  it("reads the process list of macOS", () => {
    const text =
      "  10   1  10 Ss   node a.js NOTE=two\nlines MARK=1\n  11  10  10 Z    (sh)\n  12  10  12 R+   grep MARK\n";
    expect(parsePs(text, "MARK")).toEqual([
      { pid: 10, parent: 1, group: 10, marked: true },
      { pid: 12, parent: 10, group: 12, marked: false },
    ]);
  });
});
