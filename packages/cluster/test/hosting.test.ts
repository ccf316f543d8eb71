// Postgres as people host it: with TLS, behind a pool, and with a role that may not create schemas.

import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { openPostgresMemoryStore } from "@espalier/memory-core/postgres";
import { openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { createTeam } from "../../../test-support/cluster/team.js";
import { makeCertificates } from "../../../test-support/postgres/certificates.js";
import { startPgBouncer } from "../../../test-support/postgres/pgbouncer.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { bin } from "../../../test-support/postgres/service.js";
import { scratch } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { openCluster, startWorker } from "../src/index.js";

const project = "default";
const started = { type: "run.started", workflow: "test", input: {} };
const changed = (url, parts) => Object.assign(new URL(url), parts).href;

describeWith("postgres")("a hosted Postgres", () => {
  let [certificates, server, admin] = [];
  beforeAll(async () => {
    certificates = makeCertificates();
    const access = [
      "hostssl all certified 127.0.0.1/32 cert",
      "hostssl all encrypted 127.0.0.1/32 trust",
      "hostnossl all plain 127.0.0.1/32 trust",
      "host all either 127.0.0.1/32 trust",
      "host all espalier,modest 127.0.0.1/32 scram-sha-256",
    ];
    server = await startPostgres(certificates.settings, { access });
    admin = await server.createDatabase();
    for (const role of ["certified", "encrypted", "plain", "either"])
      await server.query(admin, `CREATE ROLE ${role} LOGIN SUPERUSER`);
  });
  afterAll(() => server.stop().then(certificates.remove));
  beforeEach(() => {
    vi.stubEnv("HOME", scratch());
    return () => vi.unstubAllEnvs();
  });

  const urlFor = (user, query, hostname = "127.0.0.1") =>
    changed(admin, { username: user, hostname, search: query.replace(/\w+\.(crt|key)/g, certificates.path) });

  function byPsql(url) {
    const query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    const { HOME, PGSSLMODE } = process.env;
    const { stdout } = spawnSync(join(bin, "psql"), ["-XAtc", query, url], { env: { HOME, PGSSLMODE } });
    return { t: "encrypted", f: "plain" }[stdout.toString().trim()] ?? "refused";
  }

  /** How the journal, the queue and the memory are connected, as the server sees it, or why they are not. */
  async function byEspalier(url) {
    const observer = `${admin}?sslmode=disable`;
    const [{ now }] = await server.query(observer, "SELECT now()::text");
    const opened = await Promise.allSettled([openCluster({ url, project }), openPostgresMemoryStore({ url })]);
    const rows = await server.query(
      observer,
      `SELECT DISTINCT application_name, ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid)
       WHERE application_name LIKE 'espalier%' AND backend_start > $1`,
      [now],
    );
    await Promise.all(opened.map(({ value }) => value?.close()));
    return opened.some(({ reason }) => reason)
      ? opened.map(({ reason }) => reason?.message)
      : rows.map(({ ssl }) => (ssl ? "encrypted" : "plain"));
  }

  async function expectAsPsql(url, expected) {
    const isRefused = expected instanceof RegExp;
    expect(byPsql(url)).toBe(isRefused ? "refused" : expected);
    expect(await byEspalier(url)).toEqual(
      isRefused ? Array(2).fill(expect.stringMatching(expected)) : Array(3).fill(expected),
    );
  }

  it.each([
    ["either", "", "encrypted"],
    ["either", "sslmode=disable", "plain"],
    ["either", "sslmode=allow", "plain"],
    ["either", "sslmode=require&connect_timeout=9", "encrypted"],
    ["encrypted", "sslmode=allow", "encrypted"],
    ["encrypted", "sslmode=disable", /no encryption.*sslmode=require/],
    ["plain", "sslmode=prefer", "plain"],
    ["plain", "sslmode=require", /no pg_hba.conf entry/],
    ["either", "sslmode=verify-full&sslrootcert=authority.crt", "encrypted"],
    ["either", "sslmode=verify-full", /not trusted.*sslrootcert=FILE/],
    ["either", "sslmode=verify-ca", /not trusted/],
    ["either", "sslmode=require&sslrootcert=unrelated.crt", /not trusted/],
    ["either", "sslmode=verify-ca&sslrootcert=authority.crt", "encrypted", "localhost"],
    ["either", "sslmode=verify-full&sslrootcert=authority.crt", /host name/, "localhost"],
    ["either", "sslrootcert=system", /not trusted/],
    ["either", "sslrootcert=system&sslmode=require", /Add sslmode=verify-full/],
    ["either", "sslmode=verify-full&sslrootcert=absent.crt", /sslrootcert is .*absent.crt, which cannot be read/],
    ["either", "sslmode=required", /sslmode is unknown/],
    ["certified", "sslmode=require&sslcert=certified.crt&sslkey=certified.key", "encrypted"],
  ])("treats the user %s with ?%s as psql does", (user, query, expected, host) =>
    expectAsPsql(urlFor(user, query, host), expected),
  );

  it("reads PGSSLMODE and the authority in the home folder as psql does", async () => {
    vi.stubEnv("PGSSLMODE", "verify-full");
    await expectAsPsql(urlFor("either", ""), /not trusted/);
    cpSync(certificates.path("authority.crt"), join(process.env.HOME, ".postgresql/root.crt"));
    await expectAsPsql(urlFor("either", ""), "encrypted");
  });

  it.each(["ssl=true", "sslrootcert=unrelated.crt"])("checks the certificate for ?%s, unlike psql", async (query) => {
    expect(await byEspalier(urlFor("either", query))).toEqual(Array(2).fill(expect.stringContaining("not trusted")));
  });

  it("needs only the schemas that an administrator has made, and names them", async () => {
    const database = await server.createDatabase();
    await server.query(database, "CREATE ROLE modest LOGIN PASSWORD 'word'");
    const url = changed(database, { username: "modest", password: "word" });
    for (const schema of ["espalier", "espalier_queue"]) {
      await expect(openCluster({ url, project })).rejects.toThrow(/permission denied.*espalier_queue in it/);
      await server.query(database, `CREATE SCHEMA ${schema} AUTHORIZATION modest`);
    }
    for (const name of [project, "second"]) {
      const cluster = await openCluster({ url, project: name });
      await (await cluster.journal.create("one", started)).release();
      expect(await cluster.journal.list().finally(cluster.close)).toHaveLength(1);
    }
  });

  describeWith("pgbouncer")("behind PgBouncer", () => {
    it.each([0, 1])("owns runs in session mode only, with server_round_robin %i", async (server_round_robin) => {
      const pool = await startPgBouncer(await server.createDatabase(), { server_round_robin });
      onTestFinished(pool.stop);
      const [good, bad] = await Promise.all(
        ["session", "transaction"].map((mode) => openPostgresJournal({ url: pool.urlOf(mode), project })),
      );
      onTestFinished(() => Promise.all([good.close(), bad.close()]));
      await Promise.all([bad.list(), bad.list()]);
      await expect(bad.create("one", started)).rejects.toThrow(/pool in transaction mode.*session mode/);
      expect(await good.list()).toEqual([]);
      for (const runId of ["one", "two"]) {
        const writer = await good.create(runId, started);
        await expect(good.claim(runId)).rejects.toMatchObject({ code: "run_owned" });
        await writer.release();
      }
      expect(await bad.list()).toHaveLength(2);
    });

    it("stops doctor and a worker in transaction mode, and needs TLS only when told to", async () => {
      const pool = await startPgBouncer(await server.createDatabase());
      const url = pool.urlOf("transaction");
      const { user, close } = createTeam({ url });
      onTestFinished(() => close().then(pool.stop));
      expect((await user.json("doctor")).find(({ name }) => name === "state")).toMatchObject({
        ok: false,
        detail: expect.stringContaining("transaction mode"),
      });
      await expect(startWorker({ url, cwd: user.cwd, drive() {} })).rejects.toThrow("transaction mode");
      await expect(openCluster({ url: `${url}?sslmode=require` })).rejects.toThrow(/not support SSL.*sslmode=prefer/);
    });
  });
});
