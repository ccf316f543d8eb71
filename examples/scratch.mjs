// What the demos share: a repository in a temporary folder, and this clone's command.

import { execFileSync, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const espalier = fileURLToPath(new URL("../bin/espalier.js", import.meta.url));
/** A demo stays out of the servers that your real runs use. */
const shared = ["ESPALIER_DATABASE_URL", "HINDSIGHT_URL"].filter((name) => process.env[name]);
const settings = [
  "user.name=Demo",
  "user.email=demo@example.invalid",
  "commit.gpgsign=false",
  "core.hooksPath=/dev/null",
];

export function commitAll(cwd, message) {
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", message],
  ])
    execFileSync("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], { cwd, stdio: "ignore" });
}

/** Gives the exit code. */
export function runEspalier(cwd, args) {
  const env = { ...process.env, ...Object.fromEntries(shared.map((name) => [name, ""])) };
  return spawnSync(process.execPath, [espalier, ...args], { cwd, env, stdio: "inherit" }).status ?? 1;
}

export const uiCommand = (cwd) => `cd "${cwd}" && ${shared.map((name) => `${name}= `).join("")}node "${espalier}" ui`;
