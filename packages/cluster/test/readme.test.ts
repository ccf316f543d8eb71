import { execFile } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { createTeam } from "../../../test-support/cluster/team.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";

describeWith("postgres")("the README", () => {
  it("has an example that runs, and lets its process end", async () => {
    const server = await startPostgres();
    const { base, user, close } = createTeam({ url: await server.createDatabase() });
    onTestFinished(() => close().then(server.stop));
    const [, example] = /```js\n(.*?)```/s.exec(readFileSync(new URL("../README.md", import.meta.url), "utf8"));
    symlinkSync(resolve("node_modules"), join(base, "node_modules"));
    writeFileSync(join(base, "example.mjs"), example);
    const { stdout } = await promisify(execFile)(process.execPath, [join(base, "example.mjs")], {
      cwd: user.cwd,
      env: user.env,
    });
    expect(stdout).toBe("succeeded\n");
  });
});
