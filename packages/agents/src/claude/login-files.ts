import { join } from "node:path";
import { homeOf } from "../cli/environment.js";
import type { LoginFiles } from "../cli/place.js";
import type { Environment } from "../options.js";
import type { Login } from "./invocation.js";

/** A cloud's library finds its credentials through files and programs anywhere in the home folder. */
const CLOUDS = { BEDROCK: "aws", MANTLE: "aws", ANTHROPIC_AWS: "aws", VERTEX: "gcloud", FOUNDRY: "az" };

export function loginFiles({ env, helpers }: { env: Environment; helpers: Login["helpers"] }): LoginFiles {
  const home = homeOf(env);
  const folders = {
    ".claude": join(home, ".claude"),
    ".config/anthropic": join(env.XDG_CONFIG_HOME || join(home, ".config"), "anthropic"),
  };
  const moved = [env.CLAUDE_CONFIG_DIR, env.CLAUDE_SECURESTORAGE_CONFIG_DIR, env.ANTHROPIC_CONFIG_DIR];
  const clouds = Object.entries(CLOUDS).filter(([name]) =>
    /^(1|true|yes|on)$/i.test(env[`CLAUDE_CODE_USE_${name}`] ?? ""),
  );
  return {
    kept: [...Object.values(folders), ...moved.flatMap((path) => path || [])],
    token: join(
      env.CLAUDE_SECURESTORAGE_CONFIG_DIR || env.CLAUDE_CONFIG_DIR || folders[".claude"],
      ".credentials.json",
    ),
    inHome: { ...folders, ".claude.json": join(home, ".claude.json") },
    helpers: [...Object.values(helpers), ...clouds.map(([, program]) => program)],
  };
}
