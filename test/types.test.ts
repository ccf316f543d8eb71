import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";

it("the examples and the documented forms compile against the built packages, with typed outputs", () => {
  const { stdout, status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "test/types"], {
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
