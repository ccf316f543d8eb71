import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { folders, install } from "../hindsight/service.js";

/** The Postgres, with pgvector, that is installed for Hindsight. */
export const bin = join(folders.tools, "bin");

export const service = {
  suites: "the Postgres suites",
  install,
  present: () => existsSync(join(folders.tools, ".complete")),
};

export const pgBouncerPath = ["/usr/sbin", ...process.env.PATH.split(delimiter)]
  .map((folder) => join(folder, "pgbouncer"))
  .find((path) => existsSync(path));

export const pgBouncerService = {
  suites: "the PgBouncer suites",
  install: `sudo apt-get install pgbouncer && ${install}`,
  present: () => pgBouncerPath !== undefined && service.present(),
};
