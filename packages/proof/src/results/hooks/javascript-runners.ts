// The hooks for vitest, jest and mocha, which the hook in `node.ts` loads.

/** Both adds itself to vitest's command line and is the reporter that the command line names. */
export const vitestHook = String.raw`"use strict";
const { createRequire } = require("module");
const path = require("path");
const { pathToFileURL } = require("url");
const { leaveEnvironment, startSession, wantedFiles, describeError } = require("./shared.cjs");

let main;
let replacesReporters = false;

exports.addReporter = (script) => {
  const args = process.argv.slice(2);
  if (["list", "init", "bench", "complete"].includes(args[0])) return;
  main = script;
  replacesReporters = !args.some((arg) => /^--reporters?(=|$)/.test(arg));
  const added = [...(replacesReporters ? ["default"] : []), path.join(__dirname, "node_modules/vitest-reporter.mjs")];
  const at = args.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(at, 0, ...added.map((name) => "--reporter=" + name));
  leaveEnvironment();
};

/** A reporter on the command line displaces those in the config, which may write files or fail the run. */
async function restoreReporters(vitest) {
  const configured = [((vitest.vite || vitest.server).config.test || {}).reporters || []].flat();
  for (const entry of configured) {
    const [name, options = {}] = [entry].flat();
    if (/^(default|basic|dot|verbose|tree|agent|minimal)$/.test(typeof name === "string" && name)) continue;
    let reporter = name;
    if (typeof name === "string") {
      const own = (subpath) => import(pathToFileURL(createRequire(main).resolve(subpath)).href);
      const builtIn = (await own("vitest/node")).ReportersMap || (await own("vitest/reporters")).ReportersMap;
      const load = (id) => (vitest.import ? vitest.import(id) : vitest.runner.executeId(id));
      const id = name.startsWith(".") ? path.resolve(vitest.config.root, name) : name;
      reporter = new (builtIn[name] || (await load(id)).default)(options);
    }
    vitest.reporters.push(reporter);
    if (reporter.onInit) await reporter.onInit(vitest);
  }
}

function narrow(vitest) {
  const wanted = wantedFiles("vitest");
  const { coverage = {} } = vitest.config;
  if (!wanted || (coverage.enabled && coverage.thresholds)) return;
  const { runFiles } = vitest;
  vitest.runFiles = (specs, ...rest) => {
    const kept = specs.filter((spec) => wanted.has(spec.moduleId || spec[1]));
    if (kept.length === 0) vitest.config.passWithNoTests = true;
    return runFiles.call(vitest, kept, ...rest);
  };
}

function tellTask(session, task, file, titles) {
  const { state = task.mode, errors = [] } = task.result || {};
  const message = errors.map(describeError).join("\n").slice(0, 4000);
  const place = { file: file.filepath, titles };
  if (file.projectName) place.scope = [file.projectName, file.filepath];
  if (task.tasks) {
    if (task === file && errors.length > 0 && task.tasks.length === 0) return session.tell({ notLoaded: { file: file.filepath, message } });
    if (state === "fail" && errors.length > 0) session.tell({ test: { ...place, status: "failed", message }, partial: true });
    for (const child of task.tasks) tellTask(session, child, file, [...titles, child.name]);
    return;
  }
  const status = { pass: task.fails ? "skipped" : "passed", fail: "failed", skip: "skipped", todo: "skipped" }[state];
  const cancelled = status === "skipped" && session.cancelled && task.mode === "run";
  session.tell(status && !cancelled ? { test: { ...place, status, message } } : { partial: true });
}

exports.Reporter = class {
  async onInit(vitest) {
    this.vitest = vitest;
    const session = (this.session = startSession("vitest"));
    narrow(vitest);
    const { add } = vitest.snapshot;
    vitest.snapshot.add = (result) => {
      if (result.added || result.updated) session.tell({ snapshot: result.filepath });
      return add.call(vitest.snapshot, result);
    };
    if (replacesReporters) await restoreReporters(vitest);
  }

  onTestRunEnd(_, errors) {
    this.onFinished(_, errors);
  }

  onFinished(_, errors = []) {
    const { session, vitest } = this;
    if (session.ended) return;
    const files = vitest.state.getFiles();
    session.cancelled = vitest.isCancelling;
    for (const file of files) tellTask(session, file, file, []);
    if (errors.length > 0 || session.cancelled) session.tell({ partial: true });
    if (errors.some((error) => /Worker exited unexpectedly|Worker \w+ emitted error/.test(error.message))) {
      const unfinished = files.filter((file) => !file.result || /run|queued/.test(file.result.state));
      for (const name of unfinished.length > 0 ? unfinished.map((file) => file.filepath) : ["vitest"]) session.tell({ endedEarly: name });
    }
    session.end();
  }
};
`;

/** It lies in a folder named `node_modules`, from which vitest imports files without passing them through Vite. */
export const vitestReporter = `import { createRequire } from "node:module";
export default createRequire(import.meta.url)("../vitest.cjs").Reporter;
`;

/** Wraps two of jest's modules, which leaves the project's reporters, filter and results processor in place. */
export const jestHook = String.raw`"use strict";
const { state, startSession, wantedFiles, describeError } = require("./shared.cjs");

const wrapped = new WeakMap();
let session;

function tellFile(result) {
  const file = result.testFilePath;
  const project = result.displayName && (result.displayName.name || result.displayName);
  const tell = (titles, status, message) =>
    session.tell({ test: { file, titles, status, message, scope: project ? [project, file] : undefined } });
  for (const test of result.testResults) {
    const status = test.status === "failed" ? "failed" : test.status === "passed" && !test.failing ? "passed" : "skipped";
    const lines = (test.failureMessages || []).join("\n").slice(0, 8000).split("\n");
    tell([...test.ancestorTitles, test.title], status, lines.filter((line) => !/^\s+at .*(node_modules|node:|<anonymous>\)$)/.test(line)).join("\n"));
  }
  if (result.snapshot && (result.snapshot.added || result.snapshot.updated)) session.tell({ snapshot: file });
  if (!result.testExecError) return;
  const error = result.testExecError;
  const message = error.message ? describeError(error) : String(result.failureMessage).slice(0, 4000);
  if (/child process exceptions|jest worker process .* (terminated|crashed)/i.test(message)) session.tell({ endedEarly: file });
  else if (result.testResults.length === 0) session.tell({ notLoaded: { file, message } });
  else tell([], "failed", message);
}

function wrapCore(core) {
  const wanted = wantedFiles("jest");
  const { getTestPaths } = core.SearchSource.prototype;
  let running = false;
  core.SearchSource.prototype.getTestPaths = async function (config) {
    if (running && (!state.session || state.session.ended)) session = startSession("jest");
    const found = await getTestPaths.apply(this, arguments);
    if (!session || !wanted || (config.collectCoverage && config.coverageThreshold)) return found;
    return { ...found, tests: found.tests.filter((test) => wanted.has(test.path)) };
  };
  return {
    async runCLI(argv, ...rest) {
      if (running) return core.runCLI(argv, ...rest);
      running = true;
      try {
        const outcome = await core.runCLI(wanted ? { ...argv, passWithNoTests: true } : argv, ...rest);
        const { results, globalConfig } = outcome;
        const mayMissCoverage = !results.success && globalConfig.collectCoverage && globalConfig.coverageThreshold;
        if (session && (results.wasInterrupted || results.runExecError || mayMissCoverage)) session.tell({ partial: true });
        if (session) session.end();
        return outcome;
      } finally {
        running = false;
      }
    },
  };
}

const wrapResults = (results) => ({
  addResult(all, result) {
    if (session && !session.ended) tellFile(result);
    return results.addResult(all, result);
  },
});

exports.wrap = (request, exported) => {
  const isCore = request === "@jest/core";
  if (!(isCore ? exported.SearchSource : exported.addResult)) return exported;
  if (!wrapped.has(exported)) {
    wrapped.set(exported, { __esModule: true, ...exported, ...(isCore ? wrapCore(exported) : wrapResults(exported)) });
  }
  return wrapped.get(exported);
};
`;

/** Listens to mocha's runner, in the main process also under `--parallel`. */
export const mochaHook = String.raw`"use strict";
const { state, startSession, wantedFiles, describeError } = require("./shared.cjs");

const wanted = wantedFiles("mocha");
let session;

/** In a narrowed run, a file that does not load fails the run but does not stop it. */
function watchLoading() {
  const id = Object.keys(require.cache).find((file) => /\/mocha\/lib\/(nodejs\/)?esm-utils\.c?js$/.test(file));
  const loader = id && require.cache[id].exports;
  if (!loader || !loader.requireOrImport || loader.watched) return;
  const { requireOrImport } = loader;
  loader.watched = true;
  loader.requireOrImport = async (...args) => {
    try {
      return await requireOrImport(...args);
    } catch (error) {
      if (!session.loading) throw error;
      session.tell({ notLoaded: { file: session.loading, message: describeError(error) } });
      if (!wanted) throw error;
      console.error(error);
      session.failedToLoad = true;
    }
  };
}

function start() {
  session = startSession("mocha");
  const results = (session.results = new Map());
  session.flush = () => {
    for (const test of results.values()) session.tell({ test });
  };
  session.onExit = ({ code, by }) => {
    session.flush();
    session.tell(code === 0 || by.length > 0 ? { endedEarly: session.file || "mocha" } : { partial: true });
  };
}

/** Files stay loaded, since any of them may hold hooks that the wanted tests need. */
function narrow(suite) {
  suite.tests = suite.tests.filter((test) => !test.file || wanted.has(test.file));
  suite.suites.forEach(narrow);
}

function listen(runner) {
  const parallel = runner.isParallelMode && runner.isParallelMode();
  if (wanted && !parallel) narrow(runner.suite);
  const expected = runner.grepTotal(runner.suite);
  let ran = 0;
  const record = (status) => (test, error) => {
    const message = error && describeError(error);
    if (status === "failed" && test.type !== "test") session.tell({ partial: true });
    if (parallel && /^Uncaught error outside/.test(test.title)) {
      const file = test.file || undefined;
      return session.tell(/terminated Unexpectedly/i.test(message) ? { endedEarly: file || "mocha" } : { notLoaded: { file, message } });
    }
    // A test that passed can fail later, as when it calls done() again.
    session.results.set(test, { file: test.file || (test.parent && test.parent.file) || session.file, titles: test.titlePath(), status, message });
  };
  runner.on("pass", record("passed")).on("fail", record("failed")).on("pending", record("skipped"));
  runner.on("test end", () => ran++);
  for (const type of ["suite", "test"]) runner.on(type, ({ file }) => (session.file = file || session.file));
  runner.prependListener("end", () => {
    session.flush();
    if (parallel ? runner.failures > 0 && runner.suite.bail() : ran < expected) session.tell({ partial: true });
    if (session.failedToLoad) runner.failures++;
    session.end();
  });
}

exports.onEvent = (source, type, _, file) => {
  if (!state.session || state.session.ended) start();
  if (state.session !== session || session.running) return;
  if (type === "start") {
    session.running = true;
    session.loading = undefined;
    listen(source);
  } else if (file) {
    session.loading = session.file = require("path").resolve(file);
    session.tell({ running: session.file });
    if (!session.watching) watchLoading();
    session.watching = true;
  }
};
`;
