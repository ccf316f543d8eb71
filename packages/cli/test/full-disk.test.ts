import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { buggy, fix, scratch } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { smallDisk } from "../../../test-support/small-disk.js";
import { bin, job, scriptedConfig, setUp } from "./harness.js";

const run = (runId) => [...job, "--check", "grep -q + sum.js", "--max-concurrency", "4", "--run-id", runId];

/** A project of which one folder is on a small disk. Its checkout is copied there, if that is the one. */
async function withSmallDisk(which) {
  const stateDir = join(scratch(), "state");
  const dir = { state: stateDir, worktrees: join(stateDir, "checkouts"), checkout: join(scratch(), "disk") }[which];
  const disk = await smallDisk(dir);
  const repo = setUp({
    files: { "espalier.config.mjs": scriptedConfig('memory: { bank: "shop", retain: "on-complete" }') },
    plan: { parallel: true },
    env: { ESPALIER_HOME: stateDir },
  });
  if (which === "checkout") cpSync(repo.cwd, disk.outside, { recursive: true });
  const command = [...disk.prefix(which === "checkout" ? dir : repo.cwd), process.execPath, bin];
  const espalier = async (...args) => {
    const { code, stdout, stderr } = await repo.espalier(args, { command });
    return { code, stdout, said: stderr + stdout };
  };
  return { repo, disk, espalier };
}

function expectClear({ code, said }, cause = /disk has room|Make room|no space left/i) {
  expect(code, said).toBeGreaterThan(0);
  expect(said).toMatch(cause);
  expect(said).not.toMatch(/^\s+at .*:\d+/m);
}

/** `FULL_DISKS=N` tries N sizes for each folder, evenly up to what a run needs. */
const sizes = Number(process.env.FULL_DISKS ?? 1);
const cases = Object.entries({ state: 1200, worktrees: 240 }).flatMap(([which, neededKb]) =>
  Array.from({ length: sizes }, (_, index) => [which, Math.round((neededKb * (index + 0.5)) / sizes)]),
);

describeWith("mounts")("on a real disk", () => {
  it.each(cases)("for the %s, with %i KB free, a run works or says why not, and loses nothing", async (which, free) => {
    const { repo, disk, espalier } = await withSmallDisk(which);
    disk.leave(free * 1024);
    const first = await espalier(...run("one"));
    if (first.code !== 0) expectClear(first);
    disk.makeRoom();
    const inspected = await espalier("inspect", "one", "--json");
    const tasks = inspected.code === 0 ? JSON.parse(inspected.stdout).tasks : [];
    const called = repo.calls().length;

    const second = await espalier(...(inspected.code === 0 ? ["resume", "one"] : run("one")));
    expect(second.code, second.said).toBe(0);
    const finished = tasks.filter((task) => task.status === "succeeded").map((task) => task.id);
    expect(repo.calls().filter(({ id }, index) => index >= called && finished.includes(id))).toEqual([]);
    expect(repo.git("show", "espalier/one:sum.js", "espalier/one:NOTES.md")).toBe(`${fix["sum.js"]}Sums add.\n`);
    expect(JSON.parse((await espalier("memory", "list", "--json")).stdout)).toHaveLength(4);
  });

  it("that a check fills, the run stops instead of taking that for the check's verdict", async () => {
    const { repo, espalier } = await withSmallDisk("worktrees");
    expectClear(
      await espalier(...run("one"), "--check", "head -c 20000000 /dev/zero > big || ! rm big"),
      /could not write.*Make room/,
    );
    expect(repo.calls()).toEqual([]);
  });

  it("that is full or read-only, commands say so, prune makes room, and all that was stored stays", async () => {
    const { disk, espalier } = await withSmallDisk("state");
    const stored = () => Promise.all([espalier("logs", "one", "--json"), espalier("memory", "export")]);
    expect((await espalier(...run("one"))).code).toBe(0);
    const before = await stored();

    disk.leave(0);
    expectClear(await espalier("memory", "add", "More"));
    expect(await espalier("prune")).toMatchObject({ code: 0, stdout: expect.stringMatching(/[1-9] idle worktree/) });
    disk.makeRoom();

    disk.remount("ro");
    for (const result of await Promise.all([run("two"), ["apply", "one"], ["doctor"]].map((args) => espalier(...args))))
      expectClear(result, /you can write there/);
    disk.remount("rw");
    expect(await stored()).toEqual(before);
  });

  it("that holds the checkout and is full, the result is kept, and apply changes no file", async () => {
    const { disk, espalier } = await withSmallDisk("checkout");
    const sum = () => readFileSync(join(disk.outside, "sum.js"), "utf8");
    disk.leave(0);
    expect((await espalier(...run("one"))).said).toMatch(/branch.*no space left/is);
    expectClear(await espalier("apply", "one"));
    expect(sum()).toBe(buggy["sum.js"]);
    disk.makeRoom();
    expect((await espalier("apply", "one")).code).toBe(0);
    expect(sum()).toBe(fix["sum.js"]);
  });
});
