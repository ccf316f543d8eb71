import { existsSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../hindsight/service.js";

// This follows setup.sh.
export const home = join(cache, "espalier", "github");

export const service = {
  suites: "the GitHub suites",
  install: "test-support/github/setup.sh",
  present: () => existsSync(join(home, ".complete")),
};
