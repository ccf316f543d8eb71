// What the scripts that write samples in both SQLite and Postgres share.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import Sqlite from "better-sqlite3";
import { createJiti } from "jiti";

export const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const jiti = createJiti(import.meta.url);
const { startPostgres } = await jiti.import("../../test-support/postgres/server.ts");
const { dumpOf } = await jiti.import("../../test-support/postgres/dump.ts");

function saveSqlite({ stateDir, target, portable }) {
  for (const name of ["journal.db", "memory.db"]) {
    const db = new Sqlite(join(stateDir, name));
    db.function("portable", portable).function("crc32", (text) => crc32(text));
    if (name === "journal.db") db.exec("UPDATE events SET body = portable(body), sum = crc32(portable(body))");
    db.prepare("VACUUM INTO ?").run(join(target, name));
    db.close();
  }
}

function savePostgres({ url, target, portable }) {
  writeFileSync(join(target, "dump.sql"), portable(dumpOf(url)));
}

async function writeSample(target, { url, files, fill }) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), "espalier-stored-")));
  const [cwd, stateDir] = [join(base, "repo"), join(base, "state")];
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: base },
    });
  mkdirSync(target, { recursive: true });
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  git("init", "-qb", "main");
  git("add", ".");
  git("commit", "-qm", "Start");

  const { contents, gitDir } = await fill({ base, cwd, stateDir, url });
  // A run's folder becomes ".", so that it resumes wherever the test puts it.
  const portable = (text) => text.replaceAll(cwd, ".").replaceAll(base, "..");
  writeFileSync(join(target, "contents.json"), portable(JSON.stringify(contents)));
  (url ? savePostgres : saveSqlite)({ url, stateDir, target, portable });
  git("--git-dir", gitDir, "fetch", "-q", cwd, "main:refs/checkout");
  git("--git-dir", gitDir, "bundle", "create", "-q", join(target, "commits.bundle"), "--all");
  rmSync(base, { recursive: true });
}

/**
 * Writes the folder `name`, which must begin with `kind`. In a new repository of the `files`, `fill` makes the runs. It
 * gives what they read as, and the private repository's folder.
 */
export async function writeSamples(name, { kind, files, fill }) {
  if (!name?.startsWith(`${kind}-`) || existsSync(pathTo(name)))
    throw new Error(`Name a new folder after the formats of the journal and the memory, such as ${kind}-2-1.`);
  const server = await startPostgres();
  try {
    await writeSample(pathTo(`${name}/sqlite`), { url: "", files, fill });
    await writeSample(pathTo(`${name}/postgres`), { url: await server.createDatabase(), files, fill });
  } finally {
    await server.stop();
  }
  console.log(`Wrote ${pathTo(name)}. Run "npm run format".`);
}
