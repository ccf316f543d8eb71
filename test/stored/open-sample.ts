// Opens the samples that are stored in both SQLite and Postgres.

import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { journalPath, openDefaultMemoryStore, openJournal } from "@espalier/trellis-runtime/internal";
import { openWorkspace } from "@espalier/workspace";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, vi } from "vitest";
import { startPostgres } from "../../test-support/postgres/server.js";
import { project } from "../../test-support/project.js";
import { describeWith } from "../../test-support/services.js";

export const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));

export function expectNoPaths(folder) {
  for (const name of readdirSync(folder).filter((name) => name !== "commits.bundle"))
    expect(readFileSync(join(folder, name), "latin1")).not.toMatch(/(["\s(]|file:\/\/)\/\w+\/\w+/);
}

/** Puts a sample's project and state folder back as they were, and opens its databases. `url` has its dump. */
async function open(folder, projectFiles, url = "") {
  const repo = project(projectFiles);
  const { cwd, stateDir, git } = repo;
  cpSync(folder, stateDir, { recursive: true });
  const bundle = join(stateDir, "commits.bundle");
  git("fetch", "-q", bundle, "refs/checkout");
  git("reset", "-q", "--hard", "FETCH_HEAD");
  const workspace = await openWorkspace({ cwd, stateDir });
  git("--git-dir", workspace.gitDir, "fetch", "-q", bundle, "refs/*:refs/*");
  await workspace.close();

  // The stored runs' folder is ".".
  const before = process.cwd();
  process.chdir(cwd);
  vi.stubEnv("ESPALIER_DATABASE_URL", url);
  const [journal, store] = [await openJournal(stateDir), await openDefaultMemoryStore({ stateDir })];
  onTestFinished(async () => {
    process.chdir(before);
    vi.unstubAllEnvs();
    await Promise.all([journal.close(), store.close()]);
  });
  const contents = JSON.parse(readFileSync(join(folder, "contents.json"), "utf8"));
  return { ...repo, url, journal, store, contents };
}

/** An experiment goes on only in the very folder where it began, so this writes that folder in place of ".". */
export async function restoreFolder({ cwd, stateDir, url }) {
  const paths = ['"cwd":"."', `"cwd":${JSON.stringify(cwd)}`];
  if (url) {
    const pool = new pg.Pool({ connectionString: url });
    await pool.query("UPDATE espalier.events SET body = replace(body, $1, $2)", paths).finally(() => pool.end());
    return;
  }
  const db = new Sqlite(journalPath(stateDir)).function("crc32", (text) => crc32(text));
  db.prepare("UPDATE events SET body = replace(body, ?, ?)").run(paths);
  db.exec("UPDATE events SET sum = crc32(body)").close();
}

/** Calls `test` for each store of each sample of this kind, with the sample's folder and a function that opens it anew. */
export function describeSamples(kind, projectFiles, test) {
  const samples = readdirSync(pathTo(".")).filter((name) => new RegExp(`^${kind}-\\d`).test(name));
  describe.each(samples)("%s", (sample) => {
    describe("in SQLite", () => {
      const folder = pathTo(`${sample}/sqlite`);
      test(folder, () => open(folder, projectFiles));
    });

    describeWith("postgres")("in Postgres", () => {
      const folder = pathTo(`${sample}/postgres`);
      let server = {};
      beforeAll(async () => {
        server = await startPostgres();
      });
      afterAll(() => server.stop());
      test(folder, async () => {
        const url = await server.createDatabase();
        await server.query(url, readFileSync(join(folder, "dump.sql"), "utf8"));
        return open(folder, projectFiles, url);
      });
    });
  });
}
