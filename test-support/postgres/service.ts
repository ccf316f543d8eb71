import { existsSync } from "node:fs";
import { join } from "node:path";
import { folders, install } from "../hindsight/service.js";

/** The Postgres, with pgvector, that is installed for Hindsight. */
export const bin = join(folders.tools, "bin");

export const service = {
  suites: "the Postgres suites",
  install,
  present: () => existsSync(join(folders.tools, ".complete")),
};
