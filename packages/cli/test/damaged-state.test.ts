import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { setUp } from "./harness.js";

const workflow = `
import { defineWorkflow, Task } from "@espalier/trellis-runtime";
const agent = { id: "echo", generate: async ({ task }) => ({ text: "Learned in " + task.runId }) };
export default defineWorkflow({ name: "learn" }, () =>
  Task({ id: "a", agent, memory: { bank: "shop", retain: "on-complete" }, children: "Learn" }));
`;
const run = (runId) => ["workflow", "run", "learn.mjs", "--run-id", runId];
const listMemories = ["memory", "list", "--bank", "shop"];

function learning() {
  const stateDir = join(scratch(), "state");
  return { ...setUp({ files: { "learn.mjs": workflow }, env: { ESPALIER_HOME: stateDir } }), stateDir };
}

const alter = (sql) => (path) => new Sqlite(path).exec(sql).close();
const overwrite = (start, end) => (path) => writeFileSync(path, readFileSync(path).fill("garbage", start, end));
const harms = [
  ["garbage", overwrite(), /is damaged\. Restore it/],
  ["truncated", (path) => truncateSync(path, 10_000), /is damaged\. Restore it/],
  ["damaged pages", overwrite(4096, 6 * 4096), /is damaged\. Restore it/],
  ["newer", alter("PRAGMA user_version = 99"), /format 99.*Upgrade Espalier/],
];

/** Does each harm to the file of a state with one run. The commands must fail clearly, and leave the file as it is. */
async function withEachHarm(repo, { file, more, commands, meanwhile }) {
  expect((await repo.espalier(run("one"))).code).toBe(0);
  const [path, backup] = [join(repo.stateDir, file), join(repo.base, file)];
  cpSync(path, backup);
  for (const [name, harm, message] of [more, ...harms]) {
    harm(path);
    const harmed = readFileSync(path);
    for (const { code, stderr } of await Promise.all(commands(name).map((command) => repo.espalier(command)))) {
      expect(code, `${name}: ${stderr}`).toBeGreaterThan(0);
      expect(stderr, name).toMatch(message);
      expect(stderr, name).not.toMatch(/^\s+at /m);
    }
    await meanwhile?.(name);
    expect(readFileSync(path).equals(harmed), name).toBe(true);
    for (const suffix of ["-wal", "-shm"]) rmSync(path + suffix, { force: true });
    cpSync(backup, path);
  }
}

it("a journal that cannot be used is named, with the fix, and works again once restored", async () => {
  const repo = learning();
  await withEachHarm(repo, {
    file: "journal.db",
    more: [
      "a row",
      alter("UPDATE events SET body = replace(body, 'Learned', 'Earned')"),
      /Event \d of run one is damaged/,
    ],
    commands: (name) => [["resume", "one"], name === "a row" ? ["inspect", "one"] : run("two")],
    async meanwhile(name) {
      if (name === "a row") expect((await repo.espalier(["prune"])).code).toBe(0);
    },
  });
  expect(await repo.json("ps")).toMatchObject([{ runId: "one", status: "succeeded" }]);
});

it("a memory store that cannot be used fails no run, and gets what they learned once restored", async () => {
  const repo = learning();
  await withEachHarm(repo, {
    file: "memory.db",
    more: ["a row", alter("UPDATE memories SET text = '{'"), /"digest-\w+" in the bank "shop" is damaged/],
    commands: () => [listMemories],
    async meanwhile(name) {
      if (name !== "garbage") return;
      const { code, stdout, stderr } = await repo.espalier(run("two"));
      expect([code, stdout + stderr]).toEqual([0, expect.stringContaining("keeps 1 undelivered")]);
    },
  });
  expect((await repo.espalier(listMemories)).stdout).toMatch(/Learned in one.*Learned in two/s);
});

it("many commands make one new state folder at once", async () => {
  const repo = learning();
  const ids = ["a", "b", "c", "d", "e", "f"];
  const commands = [...ids.map(run), ["ps"], ["memory", "add", "By hand", "--bank", "shop"]];
  for (const { code, stderr } of await Promise.all(commands.map((command) => repo.espalier(command))))
    expect(code, stderr).toBe(0);
  expect((await repo.json("ps")).map(({ runId, status }) => `${runId} ${status}`).sort()).toEqual(
    ids.map((id) => `${id} succeeded`),
  );
  expect(await repo.json(...listMemories)).toHaveLength(ids.length + 1);
});
