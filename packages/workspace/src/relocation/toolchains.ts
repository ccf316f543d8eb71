// Some tools choose a toolchain or an environment by the path of the project, and would choose another for a worktree.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { namesIn, textOf } from "../files.js";
import { foldersUpFrom, isWithin, toText } from "../paths.js";
import type { Environment } from "../sandbox/secrets.js";
import type { Slot, SlotRecord } from "../worktree/slot.js";

/** What `rustup override set` chose for `dir`, unless a toolchain file lies nearer. */
function rustupOverride(dir: string, env: Environment): string | undefined {
  const settings = textOf(join(env.RUSTUP_HOME ?? join(env.HOME ?? homedir(), ".rustup"), "settings.toml"));
  const overrides = new Map(Array.from(settings.matchAll(/^"(\/.*)" = "(.*)"$/gm), ([, path, name]) => [path, name]));
  const decides = (folder: string): boolean =>
    overrides.has(folder) || ["rust-toolchain", "rust-toolchain.toml"].some((name) => existsSync(join(folder, name)));
  return overrides.size > 0 ? overrides.get(foldersUpFrom(dir).find(decides)) : undefined;
}

/** Poetry names an environment after a hash of the project's path, and notes which Python was chosen for it. */
function poetryEnvironment(dir: string, env: Environment): string | undefined {
  if (!existsSync(join(dir, "poetry.lock")) || existsSync(join(dir, ".venv"))) return undefined;
  const home = env.HOME ?? homedir();
  const caches = process.platform === "darwin" ? join(home, "Library/Caches") : env.XDG_CACHE_HOME;
  const cache = env.POETRY_CACHE_DIR ?? join(caches ?? join(home, ".cache"), "pypoetry");
  const folder = env.POETRY_VIRTUALENVS_PATH ?? join(cache, "virtualenvs");
  const hash = createHash("sha256").update(dir).digest("base64url").slice(0, 8);
  const chosen = new RegExp(`-${hash}"?\\]\\s+minor = "(.*)"`).exec(textOf(join(folder, "envs.toml")))?.[1];
  const names = namesIn(folder).filter((name) => name.includes(`-${hash}-py${chosen ?? ""}`));
  return names.length === 1 ? join(folder, ...names) : undefined;
}

/** Whether Cargo is set to build outside the worktree, where it would take another worktree's build for its own. */
function sharesCargoTarget({ root }: Slot, dir: string, env: Environment): boolean {
  if (!existsSync(join(dir, "Cargo.toml"))) return false;
  const homes = foldersUpFrom(dir).map((folder) => join(folder, ".cargo"));
  homes.push(env.CARGO_HOME ?? join(env.HOME ?? homedir(), ".cargo"));
  const settings = homes.flatMap((folder) => ["config.toml", "config"].map((name) => textOf(join(folder, name))));
  const configured = /^\s*(?:build\.)?target-dir\s*=\s*["'](.*)["']/m.exec(settings.join("\n"))?.[1];
  const target = env.CARGO_TARGET_DIR ?? env.CARGO_BUILD_TARGET_DIR ?? configured;
  return target !== undefined && (isAbsolute(target) ? !isWithin(root, target) : target.startsWith(".."));
}

/** The variables that make these tools choose in a worktree as they do in the checkout. */
export function toolchainVariables(
  { slot, record }: { slot: Slot; record: SlotRecord },
  env: Environment,
): Environment {
  const dir = join(record.checkout, toText(record.prefix));
  const hasVirtualEnv =
    existsSync(resolve(dir, env.UV_PROJECT_ENVIRONMENT ?? ".venv")) ||
    record.mirrors.some(({ path }) => /(^|\/)\.venv$/.test(path));
  const chosen = {
    RUSTUP_TOOLCHAIN: env.RUSTUP_TOOLCHAIN ?? rustupOverride(dir, env),
    VIRTUAL_ENV: env.VIRTUAL_ENV ?? poetryEnvironment(dir, env),
    // `uv run` would install the project again, and point an environment outside the checkout at the worktree.
    UV_NO_SYNC: hasVirtualEnv && "1",
    // Git in the worktree must not take a build for a change.
    CARGO_TARGET_DIR: sharesCargoTarget(slot, dir, env) && join(slot.root, ".git", "cargo-target"),
  };
  return Object.fromEntries(Object.entries(chosen).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}
