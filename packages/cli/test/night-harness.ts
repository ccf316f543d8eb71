import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { nightProject } from "../../../test-support/night/project.mjs";
import { setUp } from "./harness.js";

export const eventually = (read) => expect.poll(read, { timeout: 240_000, interval: 200 });

/** The built command in a project whose agents do what each request spells out. */
export function night({ config, env } = {}) {
  const repo = setUp({
    files: { "package.json": null, "sum.js": null, "sum.test.js": null, ...nightProject(config) },
    env,
  });
  async function exits(code, ...args) {
    const result = await repo.espalier(args);
    expect(result.code, result.stderr + result.stdout).toBe(code);
    return result;
  }
  return {
    ...repo,
    exits,
    add: (runId, request, ...flags) => exits(0, "queue", "add", request, "--run-id", runId, ...flags),
    paid: () => repo.calls().filter(({ event }) => event === "ended"),
    release: () => writeFileSync(join(repo.base, "release"), ""),
    /** The files of the home folder, and so of the journal, and of the repository that hold the text. */
    filesWith: (text) =>
      readdirSync(repo.base, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
        .map(({ name }) => name),
  };
}

/** The same, in a clone of a new repository on the host. */
export async function nightOn(host, { config, env, ...options } = {}) {
  const remote = await host.repository({ files: nightProject(config), ...options });
  const repo = night({ config, env: { ...remote.env, ...env } });
  repo.git("remote", "add", "origin", remote.remoteUrl);
  await remote.git(remote.owner, repo.cwd, "fetch", "-q");
  repo.git("reset", "-q", "--hard", "origin/main");
  /** Runs git on what the host has now, without touching the clone. */
  const mirror = join(repo.base, "mirror");
  await remote.git(remote.owner, repo.base, "clone", "-q", "--mirror", remote.remoteUrl, mirror);
  async function there(...args) {
    await remote.git(remote.owner, mirror, "fetch", "-q", "--prune");
    return remote.git(remote.owner, mirror, ...args);
  }
  return { ...repo, remote, there };
}
