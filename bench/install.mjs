// Installs from npm: the peers, into the user's cache folder, and the packed product, to weigh it.

import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { inNewFolder, inRepository } from "./measure.mjs";

const cache = process.getuid?.() === 0 ? "/var/cache" : process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
const home = process.env.ESPALIER_BENCH_HOME || join(cache, "espalier", "bench");
const sqliteBuild = "node_modules/better-sqlite3/build";

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });
const install = (cwd, ...args) => run(cwd, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", ...args);

/** Installs a peer unless this very manifest is installed, and gives the command that runs its program. */
export function peer(name) {
  const [source, folder] = [inRepository(`bench/peers/${name}`), join(home, name)];
  const [manifest, stamp] = [readFileSync(join(source, "package.json"), "utf8"), join(folder, ".installed")];
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== manifest) {
    console.error(`Installing ${name} in ${folder}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), manifest);
    install(folder, "--legacy-peer-deps");
    if (name === "smithers") run(folder, "npm", "rebuild", "bun");
    writeFileSync(stamp, manifest);
  }
  // LangGraph gets the very SQLite that the product and the floor use.
  const binary = `${sqliteBuild}/Release/better_sqlite3.node`;
  if (name === "langgraph") cpSync(inRepository(binary), join(folder, binary));
  cpSync(join(source, "main.mjs"), join(folder, "main.mjs"));
  cpSync(inRepository("bench/programs/work.mjs"), join(folder, "work.mjs"));
  return [name === "smithers" ? join(folder, "node_modules/.bin/bun") : process.execPath, join(folder, "main.mjs")];
}

/** The disk space that the command takes with all that it depends on. SQLite counts as it was built in this checkout. */
export function installedBytes() {
  return inNewFolder((folder) => {
    run(inRepository(""), "npm", "pack", "--workspaces", "--pack-destination", folder);
    const tarballs = readdirSync(folder).map((name) => join(folder, name));
    writeFileSync(join(folder, "package.json"), "{}");
    install(folder, "--prefer-offline", ...tarballs);
    cpSync(inRepository(sqliteBuild), join(folder, sqliteBuild), { recursive: true });
    run(folder, "node_modules/.bin/espalier", "--version");
    return Number.parseInt(run(folder, "du", "-sk", "node_modules"), 10) * 1024;
  });
}
