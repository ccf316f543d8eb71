// Builds the packages, then assembles the root package, which is what `npm install git+...` delivers.

import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const turbo = createRequire(import.meta.url).resolve("turbo/bin/turbo");
const env = { ...process.env, TURBO_TELEMETRY_DISABLED: "1", TURBO_NO_UPDATE_NOTIFIER: "1" };
const built = spawnSync(process.execPath, [turbo, "run", "build", "--output-logs=errors-only"], {
  env,
  encoding: "utf8",
});
if (built.status !== 0) {
  console.error(built.stdout, built.stderr);
  process.exit(1);
}

// npm packs a node_modules below dist, so the packages find each other there with no import rewritten.
rmSync("dist", { recursive: true, force: true });
for (const folder of readdirSync("packages")) {
  const { name, files, exports } = JSON.parse(readFileSync(join("packages", folder, "package.json"), "utf8"));
  for (const file of ["package.json", ...files]) {
    cpSync(join("packages", folder, file), join("dist", "node_modules", name, file), { recursive: true });
  }
  for (const subpath of Object.keys(exports).map((key) => key.slice(1))) {
    const shim = join("dist", folder + subpath);
    mkdirSync(dirname(shim), { recursive: true });
    for (const extension of [".js", ".d.ts"]) writeFileSync(shim + extension, `export * from "${name}${subpath}";\n`);
  }
}
