import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openWorkspace } from "../src/index.js";
import { tempFolder, tempHome, write } from "./folders.js";

export const label = { runId: "run", message: "Change" };

export function git(cwd, ...args) {
  const settings = ["user.name=User", "user.email=user@example.com", "protocol.file.allow=always"];
  return execFileSync("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    env: { PATH: process.env.PATH, HOME: process.env.HOME, GIT_CONFIG_NOSYSTEM: "1" },
  }).trimEnd();
}

export function commitAll(root, files = {}) {
  write(root, files);
  git(root, "add", "-A");
  git(root, "commit", "-q", "--allow-empty", "-m", "Commit");
  return git(root, "rev-parse", "HEAD");
}

/** A checkout with `files` committed, or with no commit when `files` is null. It also gives the test its own HOME. */
export function repository(files = { "a.txt": "a\n" }, ...initOptions) {
  tempHome();
  const root = tempFolder();
  git(root, "init", "-q", "--template=", "-b", "main", ...initOptions);
  if (files) commitAll(root, files);
  return root;
}

export async function open(cwd, options = {}) {
  const workspace = await openWorkspace({ cwd, stateDir: tempFolder(), ...options });
  onTestFinished(() => workspace.close());
  return workspace;
}

/** Opens a workspace and takes a snapshot. `change` runs one task on it, given as files to write or a function. */
export async function start(cwd, options = {}) {
  const workspace = await open(cwd, options);
  const { commit: base, userHead } = await workspace.snapshot(label);
  const change = async (edit, from = base) => {
    const lease = await workspace.lease(from);
    if (typeof edit === "function") await edit(lease.dir, lease);
    else write(lease.dir, edit);
    const captured = await lease.capture(label);
    await lease.release();
    return captured;
  };
  const filesIn = (commit = base) =>
    git(workspace.gitDir, "ls-tree", "-r", "-z", "--name-only", commit).split("\0").slice(0, -1);
  return { workspace, base, userHead, change, filesIn };
}

export const summary = (files) => files.map(({ status, path }) => `${status} ${path}`);

/** Every name, mode and content below `root`, and with `times` each modification time. */
export function fingerprint(root, { times = true } = {}) {
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    const { mode, mtimeMs } = lstatSync(path);
    const content = entry.isFile() ? readFileSync(path) : entry.isSymbolicLink() ? readlinkSync(path) : "";
    return [
      path.slice(root.length + 1),
      `${mode} ${times && mtimeMs} ${createHash("sha1").update(content).digest("hex")}`,
    ];
  });
  return Object.fromEntries(entries);
}
