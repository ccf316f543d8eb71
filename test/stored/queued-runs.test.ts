// A database that an earlier release left with a waiting run opens whole, and only for its own repository.
// `make-queued.mjs` writes the samples.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { followRun, readRun } from "@espalier/trellis-runtime";
import { openDefaultMemoryStore } from "@espalier/trellis-runtime/internal";
import { openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { createTeam } from "../../test-support/cluster/team.js";
import { startPostgres } from "../../test-support/postgres/server.js";
import { describeWith } from "../../test-support/services.js";

const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const samples = readdirSync(pathTo(".")).filter((name) => /^queued-\d/.test(name));

/** The sample was written on another day. */
const renewJobs = "UPDATE espalier_queue.job SET start_after = now(), keep_until = now() + interval '1 day'";

describeWith("postgres")("a stored queue", () => {
  let server = {};
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.stop());

  it.each(samples)("%s is hidden from a stranger who comes first, and taken by its own worker", async (sample) => {
    const url = await server.createDatabase();
    await server.query(url, readFileSync(pathTo(`${sample}/dump.sql`), "utf8"));
    await server.query(url, renewJobs);
    const [team, stranger] = [createTeam({ url }), createTeam({ url })];
    team.remote("fetch", "-qf", pathTo(`${sample}/remote.bundle`), "refs/*:refs/*");
    async function open({ cwd, stateDir }) {
      const journal = await openPostgresJournal({ url, cwd });
      const store = await openDefaultMemoryStore({ url, cwd, stateDir });
      onTestFinished(() => Promise.all([journal.close(), store.close()]));
      return { journal, runs: await journal.list(), memories: await store.list({ bank: "shop" }) };
    }
    onTestFinished(() => Promise.all([team.close(), stranger.close()]));

    if (sample === "queued-1-1") {
      stranger.user.git("clone", "-q", "--depth=1", `file://${stranger.user.cwd}`, "../shallow");
      await expect(open({ cwd: join(stranger.user.cwd, "../shallow") })).rejects.toThrow("once in a full clone");
    }
    expect(await open(stranger.user)).toMatchObject({ runs: [], memories: [] });
    const { journal, runs, memories } = await open(team.machine("colleague"));
    expect(runs).toMatchObject([
      { runId: "waiting", queued: true },
      { runId: "ended", status: "succeeded" },
    ]);
    expect(memories).toMatchObject([{ text: "Sums are kept in cents." }]);
    await team.worker("worker");
    await followRun(journal, "waiting");
    expect((await readRun(journal, "waiting")).run).toMatchObject({ status: "succeeded", output: "Hello" });
  });
});
