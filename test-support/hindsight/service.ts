import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const asRoot = process.getuid?.() === 0;

// These follow setup.sh.
export const cache = asRoot ? "/var/cache" : process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
const home = process.env.ESPALIER_HINDSIGHT_HOME || join(cache, "espalier", "hindsight");
const version =
  process.env.ESPALIER_HINDSIGHT_VERSION || readFileSync(new URL("version", import.meta.url), "utf8").trim();
export const folders = {
  tools: join(home, "tools"),
  model: join(home, "model"),
  venv: join(home, version, "venv"),
  database: join(home, version, "database"),
};

const suites = "the Hindsight suites";
export const install = "test-support/hindsight/setup.sh";
export const present = () => Object.values(folders).every((folder) => existsSync(join(folder, ".complete")));

export const service = { suites, install, present };
