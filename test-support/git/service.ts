import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const home = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "espalier/git");

export const bin = join(home, "tools/bin");

export const service = {
  suites: "the suites for a recent git",
  install: "test-support/git/setup.sh",
  present: () => existsSync(join(home, ".complete")),
};
