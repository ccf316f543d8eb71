import { mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { repository, start } from "../../test/repositories.js";
import { runInView, viewOf } from "../index.js";

describeWith("sandbox")("a program that starts without the variables of its commands", () => {
  it.runIf(process.platform === "linux")("leaves nothing in a cache that only those variables name", async () => {
    // A folder in /tmp would have an overlay anyway.
    const cache = realpathSync(mkdtempSync(fileURLToPath(new URL("../../../../node_modules/.xdg-", import.meta.url))));
    onTestFinished(() => rmSync(cache, { recursive: true }));
    const { workspace, base } = await start(repository({ "a.txt": "a\n" }));
    const { dir } = await workspace.lease(base, { confined: true });
    const view = await viewOf(dir, { ...process.env, XDG_CACHE_HOME: cache });
    expect(view.disposable.some((folder) => `${cache}/`.startsWith(`${folder}/`))).toBe(true);
    const { exitCode } = await runInView({ command: "touch", args: [`${cache}/entry`], cwd: dir, view });
    expect([exitCode, readdirSync(cache)]).toEqual([0, []]);
  });
});
