import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const packages = fileURLToPath(new URL("packages", import.meta.url));

export default defineConfig({
  oxc: { jsx: { runtime: "automatic", importSource: "@espalier/trellis-runtime" } },
  resolve: {
    alias: [
      { find: /^@espalier\/([^/]+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^@espalier\/([^/]+)\/(.+)$/, replacement: `${packages}/$1/src/$2.ts` },
    ],
  },
  test: {
    include: ["packages/*/{src,test}/**/*.test.{ts,tsx}", "test/**/*.test.{ts,tsx}"],
    globalSetup: ["test-support/name-missing-services.ts"],
    // No test may reach the database of the shell that runs it. None needs its certificates either, and reading them
    // more than doubles the start of each Node process.
    env: {
      ESPALIER_DATABASE_URL: "",
      ESPALIER_PROJECT: "",
      NODE_EXTRA_CA_CERTS: "",
      // Every sandbox hides the state folders that are noted in the user's home, and the tests' own ones keep vanishing.
      XDG_STATE_HOME: join(tmpdir(), `espalier-tests-${userInfo().uid}`),
    },
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // Many tests wait for a server or a child process, so three keep two cores busy.
    maxWorkers: 3,
  },
});
