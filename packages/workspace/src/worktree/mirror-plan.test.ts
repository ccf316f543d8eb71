import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { write } from "../../test/folders.js";
import { repository, start } from "../../test/repositories.js";

/** A file system's clock moves in steps, so the time stands clear of the writes on both sides. */
async function timeBetweenWrites() {
  await sleep(30);
  const time = Date.now();
  await sleep(30);
  return time;
}

describe("dependenciesChangedSince", () => {
  it.each([
    ["nothing", false, () => {}],
    ["a tracked file", false, (root) => write(root, { "a.txt": "2" })],
    ["an ignored file that no worktree gets", false, (root) => write(root, { "dist/out.js": "2" })],
    ["a file of a dependency", true, (root) => write(root, { "node_modules/a/index.js": "2" })],
    ["a removed dependency", true, (root) => rmSync(join(root, "node_modules/a"), { recursive: true })],
    ["a new dependency folder", true, (root) => write(root, { "app/node_modules/b/index.js": "1" })],
    ["an included file", true, (root) => write(root, { ".env": "A=2" })],
  ])("after a change to %s gives %s", async (_, expected, change) => {
    const root = repository({ "a.txt": "1", "app/b.txt": "1", ".gitignore": "node_modules\ndist\n.env\n" });
    write(root, { "node_modules/a/index.js": "1", "dist/out.js": "1", ".env": "A=1" });
    const { workspace, base } = await start(root, { include: [".env"] });
    const time = await timeBetweenWrites();
    change(root);
    expect(await workspace.dependenciesChangedSince(base, time)).toBe(expected);
  });
});
