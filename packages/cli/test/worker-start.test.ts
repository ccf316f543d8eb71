import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { setUp } from "./harness.js";

it.runIf(process.platform === "linux")("a worker whose sandbox cannot start exits, unless it needs none", async () => {
  const repo = setUp({ env: { ESPALIER_DATABASE_URL: "postgres://unused.invalid/db" } });
  const bwrap = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
  writeFiles(repo.base, { "bin/bwrap": bwrap });
  chmodSync(join(repo.base, "bin/bwrap"), 0o755);
  repo.env.PATH = `${join(repo.base, "bin")}:${repo.env.PATH}`;
  // The remote is the next thing that it needs, and this clone has none.
  expect((await repo.espalier(["worker"])).stderr).toMatch(/remote/);

  writeFiles(repo.cwd, { "espalier.config.mjs": "export default {};" });
  const { code, stderr } = await repo.espalier(["worker"]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/takes no runs.*uid map.*sysctl/s)]);
});
