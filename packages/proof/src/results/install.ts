// Writes the hooks into a check's temporary folder, and makes the environment that loads them.

import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { TestId } from "../types.js";
import type { Execution } from "./execute.js";
import { jestHook, mochaHook, vitestHook, vitestReporter } from "./hooks/javascript-runners.js";
import { nodePreload, nodeShared, nodeTestHook } from "./hooks/node.js";
import { pytestHook } from "./hooks/pytest.js";
import { pythonShared, pythonStartup } from "./hooks/python.js";
import { plans, recorder } from "./hooks/recorder.js";
import { nodeShim, pythonShim, recordingShim } from "./hooks/shims.js";
import { unittestHook } from "./hooks/unittest.js";
import type { Folders } from "./places.js";

type Environment = Execution["env"];

/** Matches the path of a test script or its helper. It is valid in JavaScript and in Python. */
const TEST_CODE =
  "/(tests?|specs?|__tests__|e2e|test[-_](support|utils|helpers))/|[/._-](tests?|specs?|conftest|harness)[._-][^/]*$";
/** Matches test code that is a program for tests to start, and so may end as it likes. */
const NOT_SCRIPTS = "fixture|testdata|/(helpers?|support|bin)/";
/** Maven and ctest set these for what they start, even where no shim stood in for them. */
const NESTED_MARKS = ["MAVEN_PROJECTBASEDIR", "CTEST_INTERACTIVE_DEBUG_MODE"];
/** A runner that started this process set these. With them, a check's runner would take itself for a worker. */
const OUTER_RUNNER =
  /^(NODE_TEST_CONTEXT|VITEST(_MODE|_POOL_ID|_WORKER_ID)?|JEST_WORKER_ID|PYTEST_(CURRENT_TEST|XDIST_WORKER.*))$/;
const RECORDED = ["go", "cargo", "mvn", "ctest"];
const PYTHON_STARTERS = [
  "python",
  "python3",
  "pytest",
  "py.test",
  "coverage",
  "uv",
  "poetry",
  "pipenv",
  "pdm",
  "hatch",
];
/** An assignment at the start of a command, up to its value. */
const SETS_PYTHONPATH =
  /((?:^|[;&|(\n])[ \t]{0,8}(?:(?:export|env) +)?(?:\w{1,64}=[^\s'"]{0,256} +){0,8}PYTHONPATH=)(?=[^\s;&|])/g;

export interface Setup extends Folders {
  command: string;
  env: Environment;
  only?: readonly TestId[];
  /** Whether the check, or a script that it runs, may set `PYTHONPATH`. */
  setsPythonPath: boolean;
}

/** The tests to narrow the run to, with absolute paths. Undefined when one of them could not be singled out. */
function narrowing({ only, root, seenAt = root }: Setup): TestId[] | undefined {
  if (
    !only?.length ||
    only.some(({ runner, file }) => !file && runner !== "ctest") ||
    only.some(({ runner }) => runner === "junit")
  )
    return undefined;
  return only.map(({ name, runner, titles, file }) => ({ name, runner, titles, file: file && resolve(seenAt, file) }));
}

function shimsFor(setup: Setup, preload: string): [string, string][] {
  const { scratch, root, env } = setup;
  const folders = (env.PATH ?? "").split(":");
  const shims: [string, string][] = [
    ["node", nodeShim(scratch, preload)],
    ...RECORDED.map((name): [string, string] => [name, recordingShim(scratch, process.execPath)]),
    // A build tool may remember where it found Python, so these shims are there only when they are needed.
    ...(setup.setsPythonPath ? PYTHON_STARTERS : []).map((name): [string, string] => [name, pythonShim(scratch)]),
  ];
  return shims.filter(([name]) => folders.some((folder) => existsSync(resolve(root, folder, name))));
}

export async function installHooks(setup: Setup): Promise<Pick<Execution, "script" | "env">> {
  const { scratch, command, seenAt: root = setup.root } = setup;
  const preload = `--require ${JSON.stringify(join(scratch, "preload.cjs"))}`;
  const only = narrowing(setup);
  const settings = { root, preload, testCode: TEST_CODE, notScripts: NOT_SCRIPTS, nestedMarks: NESTED_MARKS };
  const files = {
    "settings.json": JSON.stringify({ ...settings, only }),
    "shared.cjs": nodeShared,
    "preload.cjs": nodePreload,
    "node-test.cjs": nodeTestHook,
    "vitest.cjs": vitestHook,
    "node_modules/vitest-reporter.mjs": vitestReporter,
    "jest.cjs": jestHook,
    "mocha.cjs": mochaHook,
    "recorder.cjs": recorder,
    "plans.cjs": plans,
    "python/settings.txt": JSON.stringify({ ...settings, only: only && 1 }),
    "python/sitecustomize.py": pythonStartup,
    "python/_espalier.py": pythonShared,
    "python/_espalier_pytest.py": pytestHook,
    "python/_espalier_unittest.py": unittestHook,
  };
  await Promise.all(["bin", "node_modules", "python", "records"].map((folder) => mkdir(join(scratch, folder))));
  await Promise.all([
    ...Object.entries(files).map(([path, text]) => writeFile(join(scratch, path), text)),
    ...shimsFor(setup, preload).map(([name, text]) => writeFile(join(scratch, "bin", name), text, { mode: 0o755 })),
  ]);

  const given = Object.entries(setup.env).filter(([name]) => !OUTER_RUNNER.test(name) && !NESTED_MARKS.includes(name));
  const env: Environment = Object.fromEntries(given);
  const python = join(scratch, "python");
  return {
    script: `exec 2>&1; ${command.replace(SETS_PYTHONPATH, (start) => (/^[\w/.-]+$/.test(python) ? `${start}${python}:` : start))}`,
    env: {
      ...env,
      CI: "true",
      CTEST_OUTPUT_ON_FAILURE: "1",
      PATH: `${join(scratch, "bin")}:${env.PATH ?? "/usr/local/bin:/usr/bin:/bin"}`,
      NODE_OPTIONS: [env.NODE_OPTIONS, preload].filter(Boolean).join(" "),
      PYTHONPATH: [python, env.PYTHONPATH].filter(Boolean).join(":"),
    },
  };
}
