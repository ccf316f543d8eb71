// The hooks that run inside a check's Node processes. They are CommonJS text, so that any Node can load them from a
// temporary folder. `events.ts` describes what they write.

/** What the other hooks share. */
export const nodeShared = String.raw`"use strict";
const { openSync, writeSync, readFileSync } = require("fs");
const path = require("path");
// Tests may replace these later.
const { stringify } = JSON;
const now = Date.now;

const settings = JSON.parse(readFileSync(path.join(__dirname, "settings.json"), "utf8"));
const preload = "--require " + stringify(path.join(__dirname, "preload.cjs"));
const state = { session: undefined, count: 0 };

/** Takes the hooks out of the environment, so that whatever the tests start runs as it would by hand. */
function leaveEnvironment(env = process.env) {
  const without = (list) => list && list.split(":").filter((entry) => !entry.startsWith(__dirname)).join(":");
  const options = env.NODE_OPTIONS && env.NODE_OPTIONS.split(preload).join("").trim();
  for (const [name, value] of [["PATH", without(env.PATH)], ["PYTHONPATH", without(env.PYTHONPATH)], ["NODE_OPTIONS", options]]) {
    if (value) env[name] = value;
    else delete env[name];
  }
}

const newRecord = (suffix) =>
  openSync(path.join(__dirname, "records", [now(), process.pid, state.count++].join("-") + suffix), "a");

function startSession(runner, command) {
  leaveEnvironment();
  const file = newRecord(".events");
  const session = {
    runner,
    ended: false,
    tell: (event) => void writeSync(file, stringify(event) + "\n"),
    end() {
      if (!session.ended) session.tell({ end: true });
      session.ended = true;
    },
  };
  session.tell({ start: { runner, command } });
  return (state.session = session);
}

/** The files to which this runner's run may be narrowed, or undefined if it must run them all. */
const wantedFiles = (runner) =>
  settings.only && new Set(settings.only.filter((test) => test.runner === runner).map((test) => test.file));

function describeError(error) {
  try {
    return errorText(error);
  } catch {
    return "It threw a value that cannot be printed.";
  }
}

function errorText(error) {
  if (!error || typeof error !== "object") return String(error).slice(0, 4000);
  // An error from another process may have its type only in its stack.
  const [, type = error.name || "Error"] = ((!error.name || error.name === "Error") && /^(\w+Error):/.exec(error.stack)) || [];
  const head = type + ": " + error.message;
  const frames = String(error.stack).split("\n").filter((line) => /^\s+at /.test(line) && !/node:|node_modules|\((<anonymous>|index \d+)\)/.test(line));
  return [head.slice(0, 4000), ...causesOf(error, 3), ...frames.slice(0, 3)].join("\n");
}

// The error of a failed fetch or connection says why only in the errors inside it.
function causesOf(error, depth) {
  const inner = error.cause || (Array.isArray(error.errors) && error.errors[0]);
  if (depth === 0 || !inner || typeof inner.message !== "string") return [];
  const isNews = !String(error.message).includes(inner.message);
  return [...(isNews ? ["Caused by: " + inner.message.slice(0, 300)] : []), ...causesOf(inner, depth - 1)];
}

const inProject = (file) => file.startsWith(settings.root + "/") && !file.includes("/node_modules/", settings.root.length);
const isTestCode = (file) => inProject(file) && new RegExp(settings.testCode, "i").test(file.slice(settings.root.length));

module.exports = { settings, preload, state, leaveEnvironment, newRecord, startSession, wantedFiles, describeError, inProject, isTestCode };
`;

/** Loaded into every Node process through `NODE_OPTIONS`. It finds out whether the process is a runner. */
export const nodePreload = String.raw`"use strict";
const { EventEmitter } = require("events");
const { realpathSync } = require("fs");
const Module = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { settings, preload, state, leaveEnvironment, startSession, inProject, isTestCode } = require("./shared.cjs");

function mainScript() {
  // With these flags, the first argument is not what this process runs.
  if (process.execArgv.some((flag) => /^(--test|--watch|--check|--eval|--print|-[cep])$/.test(flag))) return "";
  try {
    return realpathSync(require.resolve(path.resolve(process.argv[1])));
  } catch {
    return "";
  }
}

/** The project's files on the stack, innermost first. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 200 });
    const files = new Error().stack.map((frame) => frame.getFileName() || "");
    return files.map((file) => (file.startsWith("file:") ? fileURLToPath(file) : file)).filter(inProject);
  } catch {
    return [];
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Calls back once, as the process ends, with its exit code and the project's files that asked for the end. */
function watchExit(onExit) {
  let drained = false;
  let told = false;
  const tell = (code, by) => {
    if (!told) onExit({ code: Number(code || 0), by: drained ? [] : by });
    told = true;
  };
  process.on("beforeExit", () => (drained = true));
  process.on("exit", (code) => tell(code, callers()));
  const { reallyExit } = process;
  process.reallyExit = function (code) {
    tell(code, callers());
    return reallyExit.apply(this, arguments);
  };
}

/** Yarn puts its own node before the shim, so a script that sets NODE_OPTIONS would lose the hook. */
function keepHooksUnderYarn(bin) {
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    options.envPairs = (options.envPairs || []).map((pair) => {
      if (pair.startsWith("PATH=")) return "PATH=" + bin + ":" + pair.slice(5);
      return pair.startsWith("NODE_OPTIONS=") && !pair.includes(preload) ? pair + " " + preload : pair;
    });
    return spawn.call(this, options);
  };
}

function install() {
  const main = mainScript();
  const bin = path.join(__dirname, "bin");
  if (!(process.env.PATH || "").split(":").includes(bin)) process.env.PATH = bin + ":" + process.env.PATH;
  if (isTestCode(main) && /[._-](test|spec)\.\w+$/.test(main)) leaveEnvironment();
  if (/\/yarn[^/]*$/.test(main)) keepHooksUnderYarn(bin);
  const isVitest = /\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/.test(main);
  if (isVitest) require("./vitest.cjs").addReporter(main);
  const nodeTest = require("./node-test.cjs").watch(main);

  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (type) {
    if (typeof type === "string") {
      if (type.startsWith("test:") && this.constructor.name === "TestsStream") nodeTest.onEvent(this, type, arguments[1]);
      else if (type === "pre-require" || (type === "start" && this.suite && this.grepTotal)) mocha.onEvent(this, ...arguments);
    }
    return emit.apply(this, arguments);
  };
  const mocha = require("./mocha.cjs");
  const jest = require("./jest.cjs");
  const load = Module._load;
  Module._load = function (request) {
    const exported = load.apply(this, arguments);
    return request === "@jest/core" || request === "@jest/test-result" ? jest.wrap(request, exported) : exported;
  };

  watchExit(({ code, by }) => {
    const { session } = state;
    const sourceEndedIt = code === 0 && by.length > 0 && !isTestCode(by[0]);
    if (session && session.ended) return;
    if (session && session.onExit) session.onExit({ code, by, sourceEndedIt });
    else if (session) session.tell(code === 0 || by.length > 0 ? { endedEarly: by.filter(isTestCode).pop() || session.runner } : { partial: true });
    else if (sourceEndedIt && isTestCode(main) && !new RegExp(settings.notScripts).test(main.slice(settings.root.length))) startSession("node").tell({ endedEarly: main });
    else if (code === 0 && by.length > 0) {
      const runner = /\/(vitest|jest|mocha)\/(bin\/|lib\/cli\/|vitest\.mjs)/.exec(main);
      if (runner && !inProject(main)) startSession(runner[1]).tell({ endedEarly: by[0] });
    }
    if (state.session) state.session.end();
  });
}

if (settings.nestedMarks.some((name) => process.env[name])) leaveEnvironment();
else if (require("worker_threads").isMainThread) install();
`;

/** Listens to node:test inside the process that runs the tests, where no result waits in a pipe. */
export const nodeTestHook = String.raw`"use strict";
const { readFileSync } = require("fs");
const path = require("path");
const { state, startSession, wantedFiles, describeError, isTestCode } = require("./shared.cjs");

const causeOf = (error) => (error && error.code === "ERR_TEST_FAILURE" && error.cause !== undefined ? error.cause : error);
const standsForFile = (data) => data.nesting === 0 && path.resolve(data.name) === data.file;
const isLoadError = (error) =>
  /MODULE_NOT_FOUND|^ERR_(REQUIRE_ESM|UNKNOWN_FILE_EXT|UNSUPPORTED_|PACKAGE_|INVALID_TYPESCRIPT)/.test(error.code) ||
  (error.name === "SyntaxError" && !/JSON/.test(error.message)) || error.name === "TransformError";

exports.watch = (main) => {
  const isChild = /^child/.test(process.env.NODE_TEST_CONTEXT || "") && main !== "";
  const flags = process.execArgv.join(" ");
  const sharesProcess = /test-isolation[= ]none/.test(flags);
  const importsApi = isChild && /["']node:test["']/.test(readFileSync(main, "utf8"));
  const open = [];
  const counts = { queued: 0, done: 0, failed: 0 };
  let session, stream, planned, uncaught;
  let onlyStartsFiles = process.execArgv.includes("--test") && !sharesProcess;

  function start() {
    session = startSession("node", String(isChild ? process.ppid : process.pid));
    session.tell({ running: main || "node" });
    session.onExit = onExit;
  }

  function onExit({ code, by, sourceEndedIt }) {
    const crash = code !== 0 && by.length === 0 && uncaught;
    const message = crash ? describeError(crash.error) : "The process exited with code " + code + ".";
    const usesApi = stream || importsApi;
    // A test file may force its process to end once all its tests have.
    const finished = planned || (counts.done > 0 && counts.done >= counts.queued && !sourceEndedIt);
    if (crash && (isLoadError(Object(crash.error)) ? !crash.failedTest : usesApi && counts.done === 0)) {
      session.tell({ notLoaded: { file: main, message } });
    } else if (usesApi ? !finished && !crash && (stream || by.length > 0) : sourceEndedIt) {
      session.tell({ endedEarly: main || "node" });
    } else if (!usesApi || (code !== 0 && (counts.failed === 0 || (crash && !crash.failedTest)))) {
      session.tell({ test: { file: main, titles: [], status: code === 0 ? "passed" : "failed", message } });
      if (usesApi) session.tell({ partial: true });
    }
  }

  function onResult(passed, data) {
    const { error, type } = data.details || {};
    const message = passed ? undefined : describeError(causeOf(error));
    if (uncaught && !passed && causeOf(error) === uncaught.error) uncaught.failedTest = true;
    if (standsForFile(data)) {
      if (passed) return;
      counts.failed++;
      const { file } = data;
      const inHook = error && error.failureType === "hookFailed";
      return session.tell(inHook ? { test: { file, titles: [], status: "failed", message } } : { notLoaded: { file, message } });
    }
    const path = open.slice(0, data.nesting + 1);
    const own = path[data.nesting] || { name: data.name };
    const skipped = path.some((level) => level.todo) || [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false);
    const failsItself = !passed && !skipped && !(error && error.failureType === "subtestsFailed");
    if (!passed && !skipped) counts.failed++;
    if (failsItself && (type === "suite" || (error && error.failureType === "cancelledByParent"))) session.tell({ partial: true });
    if (!failsItself && (own.hasChildren || (type === "suite" && !skipped))) return;
    const declaredIn = path[0] && path[0].file;
    const file = !isChild && declaredIn && (isTestCode(declaredIn) || !main) ? declaredIn : main;
    const status = skipped ? "skipped" : passed ? "passed" : "failed";
    session.tell({ test: { file, titles: path.map((level) => level.name), status, message } });
  }

  function onEvent(source, type, data) {
    // Tests that a filter leaves out report to a stream to which nothing listens.
    if (!stream && source.listenerCount("test:fail") + source.listenerCount("test:summary") === 0) return;
    if (!stream && !isChild && !sharesProcess && type === "test:enqueue" && standsForFile(data)) onlyStartsFiles = true;
    if (onlyStartsFiles || (state.session && state.session !== session)) return;
    if (!session) start();
    if (source !== (stream = stream || source)) return;
    if (type === "test:enqueue") counts.queued++;
    else if (type === "test:plan" && data.nesting === 0) planned = true;
    else if (type === "test:start") {
      if (open[data.nesting - 1]) open[data.nesting - 1].hasChildren = true;
      open[data.nesting] = { name: data.name, file: data.file && data.file.replace(/^file:\/\//, "") };
    } else if (type === "test:pass" || type === "test:fail") {
      counts.done++;
      onResult(type === "test:pass", data);
    }
  }

  if (isChild) {
    // A limit on coverage would fail for the files left out.
    const wanted = !process.env.NODE_V8_COVERAGE && wantedFiles("node");
    if (wanted && !wanted.has(main)) process.exit(0);
    start();
  }
  process.on("uncaughtExceptionMonitor", (error) => {
    uncaught = { error };
    if (session && counts.done === 0) session.tell({ uncaught: describeError(error) });
  });
  return { onEvent };
};
`;
