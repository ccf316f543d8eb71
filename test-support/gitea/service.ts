import { existsSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../hindsight/service.js";

// This follows setup.sh.
const tools = join(cache, "espalier", "gitea", "tools");

/** Holds `gitea` and `actionlint`. */
export const bin = join(tools, "bin");

export const service = {
  suites: "the Gitea and actionlint suites",
  install: "test-support/gitea/setup.sh",
  present: () => existsSync(join(tools, ".complete")),
};
