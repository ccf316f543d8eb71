// Installs and builds what is missing or out of date, so that a bare clone can run the demo and the tests.

import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes its own lock file last, so an install that was cut short is done again.
if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  console.error("Installing dependencies. SQLite may be compiled, which takes a minute or two.");
  const { status } = spawnSync("npm", ["install", "--include=dev", "--no-save"], { stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}
await import("./build.mjs");
