import { availableParallelism, tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const packages = fileURLToPath(new URL("packages", import.meta.url));

const everything = ["packages/*/{src,test}/**/*.test.{ts,tsx}", "test/**/*.test.{ts,tsx}"];

/** What `npm test` runs: the tests beside the source, the pure packages, and the main job through each interface. */
const quick = [
  "packages/*/src/**/*.test.{ts,tsx}",
  "packages/{trellis-ir,memory-core,proof}/test/*.test.ts",
  "packages/memory-core/test/store/{conformance,file,relevance}.test.ts",
  "packages/agents/test/{acp,http,public-api}.test.ts",
  "packages/trellis-runtime/test/{budget,failures,false-success,layers,memory,scheduling,steering}.test.{ts,tsx}",
  "packages/trellis-runtime/test/{tools,trellis-loop,view,workflow}.test.{ts,tsx}",
  "packages/evals/test/running.test.ts",
  "packages/ui/test/{model,server}.test.ts",
  "packages/cli/test/{main-job,run}.test.ts",
  "test/{demo,packages,stored-formats,types}.test.ts",
];

const project = (suites) => ({
  oxc: { jsx: { runtime: "automatic", importSource: "@espalier/trellis-runtime" } },
  resolve: {
    alias: [
      { find: /^@espalier\/([^/]+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^@espalier\/([^/]+)\/(.+)$/, replacement: `${packages}/$1/src/$2.ts` },
    ],
  },
  test: {
    ...suites,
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
  },
});

export default defineConfig({
  test: {
    // Projects start in the order of their names, so the quick suites fill the cores while the last long ones end.
    projects: [
      project({ name: "long", include: everything, exclude: quick }),
      project({ name: "quick", include: quick }),
    ],
    globalSetup: ["test-support/name-missing-services.ts"],
    // Many tests wait for a server or a child process, so a core needs two workers to stay busy.
    maxWorkers: Math.min(2 * availableParallelism(), 8),
  },
});
