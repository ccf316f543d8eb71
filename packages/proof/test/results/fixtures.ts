import { fileURLToPath } from "node:url";
import { scratch, writeFiles } from "../../../../test-support/project.js";
import { runnersFolder } from "../../../../test-support/service-list.js";
import { runCheck } from "../../src/index.js";

const ownPrograms = fileURLToPath(new URL("../../../../node_modules/.bin", import.meta.url));

export const env = {
  ...process.env,
  PATH: [`${runnersFolder}/node_modules/.bin`, `${runnersFolder}/.venv/bin`, ownPrograms, process.env.PATH].join(":"),
  npm_config_update_notifier: "false",
  PYTHONDONTWRITEBYTECODE: "1",
};

/** A project in a temporary folder. */
export function fixture(files) {
  const cwd = scratch();
  writeFiles(cwd, files);
  return {
    cwd,
    write: (more) => writeFiles(cwd, more),
    run: (check, options) => runCheck(check, { cwd, env, ...options }),
  };
}

export const run = (check, files, options) => fixture(files).run(check, options);

export const manifest = (scripts = {}, more = {}) => ({
  "package.json": JSON.stringify({ name: "sums", scripts, ...more }),
});

/** Each test's status, by its name. */
export const statuses = ({ report }) => Object.fromEntries(report.tests.map(({ name, status }) => [name, status]));

export const named = ({ report }, name) => report.tests.find((test) => test.name === name);

/** What a report says beside its tests when nothing went wrong but tests that failed. */
export const whole = { notLoaded: [], endedEarly: [], snapshotsWritten: [], complete: true };
