import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { findInstall } from "@espalier/proof";
import { plain, print } from "../display/terminal.js";
import { findConfig } from "../project/config.js";
import { checksAt, filesAt } from "../project/detect-checks.js";

/** The commands are quoted, as the config has them. */
async function detect(): Promise<{ checks: string[]; install?: string }> {
  const found = await checksAt(process.cwd());
  const checks = found.map(({ run }) => run);
  const prefix = spawnSync("git", ["rev-parse", "--show-prefix"], { encoding: "utf8" }).stdout ?? "";
  const install = await findInstall(filesAt(process.cwd()), { checks, folder: prefix.replace(/\/?\n$/, "") });
  // A linter that is not installed, or that is red already, must not fail every run.
  const written = found.map(({ run, kind }) =>
    kind === "test" ? JSON.stringify(run) : `{ run: ${JSON.stringify(run)}, detected: "${kind}" }`,
  );
  return { checks: written, install: install && JSON.stringify(install) };
}

const setupLines = (install: string): string => `
  // Runs in a worktree, with the network, but only where the declared dependencies differ from the installed ones.
  setup: { install: ${install} },
`;

const template = (checks: string[], install?: string): string => `export default {
  // Commands that must pass on the result. They run sandboxed, with no network.
  checks: [${checks.join(", ")}],
${install ? setupLines(install) : ""}
  // Without agents, the roles map to the agent CLIs and API keys that you have. "espalier doctor" shows how.
  // agents: { sol: "claude:opus", fable: "claude:fable", terra: "claude:sonnet", luna: "claude:haiku" },

  // Files with secrets that the checks need. Agents can read them.
  // include: [".env.test"],
};
`;

export async function init(): Promise<number> {
  const existing = findConfig(process.cwd());
  if (existing) {
    print(`${plain(existing)} exists, and is left as it is.`);
    return 0;
  }
  const { checks, install } = await detect();
  const named = `with the ${checks.length === 1 ? "check" : "checks"} ${checks.join(", ")}`;
  writeFileSync("espalier.config.ts", template(checks, install), { flag: "wx" });
  print(`Wrote espalier.config.ts, ${checks.length > 0 ? named : "with no check: add the command that proves your project works"}.

Next
  espalier doctor
  espalier run "..."`);
  return 0;
}
