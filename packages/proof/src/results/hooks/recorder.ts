// Stands in for `go test`, `cargo test`, `mvn` and `ctest`. It asks the real program to name each test, keeps all that
// the program prints, and passes on what the program would have printed by hand.

/** The line that ends a record, followed by the exit code. */
export const EXIT_MARK = "espalier-recorded-exit ";

/** A record starts with a line of JSON about the project. */
export const recorder = String.raw`"use strict";
const { spawn, spawnSync } = require("child_process");
const { writeSync } = require("fs");
const { constants } = require("os");
const { settings, leaveEnvironment, newRecord } = require("./shared.cjs");

const [program, ...args] = process.argv.slice(2);
const tool = program === "mvn" ? "maven" : program;
const MARK = "${EXIT_MARK}";

const { ESPALIER_NODE_OPTIONS, ...env } = process.env;
env.NODE_OPTIONS = ESPALIER_NODE_OPTIONS;
leaveEnvironment(env);
process.stdout.on("error", () => {});

const ask = (...words) => spawnSync(program, words, { env, encoding: "utf8", maxBuffer: 1 << 28 }).stdout || "";

/** The shell makes a real pipe, which a test can open as /dev/stdout. The mark spares waiting for stray processes. */
function record(file, words, show, showErrors) {
  const script = '{ "$@" ' + (showErrors ? "2>&3" : "2>&1") + ' 3>&-; echo "' + MARK + '$?"; } 3>&2 | cat 2>/dev/null';
  const child = spawn("/bin/sh", ["-c", script, "sh", program, ...words], { env, stdio: ["inherit", "pipe", showErrors ? "inherit" : "ignore"] });
  let rest = "";
  return new Promise((resolve) => {
    child.on("close", () => resolve(1));
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      if (rest.length > 1 << 20) {
        lines.push(rest.slice(0, -100));
        rest = rest.slice(-100);
      }
      const at = lines.findIndex((line) => line.includes(MARK) && /^\d+$/.test(line.split(MARK)[1]));
      const [last, code] = at < 0 ? [] : lines.splice(at)[0].split(MARK);
      if (last) lines.push(last);
      if (lines.length > 0) writeSync(file, lines.join("\n") + "\n");
      if (!process.stdout.write(lines.map(show).join("")) && !process.stdout.destroyed) {
        child.stdout.pause();
        const resume = () => {
          process.stdout.off("drain", resume).off("close", resume);
          child.stdout.resume();
        };
        process.stdout.on("drain", resume).on("close", resume);
      }
      if (at < 0) return;
      child.stdout.destroy();
      child.unref();
      resolve(Number(code));
    });
  });
}

async function main() {
  const wanted = settings.only && settings.only.filter((test) => test.runner === tool);
  const plan = !settings.nestedMarks.some((name) => env[name]) && require("./plans.cjs")[tool]({ args, wanted, ask, env });
  if (!plan) {
    const { status, signal } = spawnSync(program, args, { env, stdio: "inherit" });
    return signal ? 128 + constants.signals[signal] : status === null ? 127 : status;
  }
  const file = newRecord("." + tool);
  writeSync(file, JSON.stringify({ cwd: process.cwd(), ...plan.project }) + "\n");
  let code = 0;
  for (const words of plan.runs) code = (await record(file, words, plan.show, plan.showErrors)) || code;
  writeSync(file, MARK + code + "\n");
  return code;
}

main().then((code) => (process.exitCode = code));
`;

/** For each program: the command lines to run in place of the given one, and what to show of each line that they print. */
export const plans = String.raw`"use strict";
const { existsSync } = require("fs");
const path = require("path");
const { settings } = require("./shared.cjs");

const has = (args, pattern) => args.some((arg) => pattern.test(arg));
const asItIs = (line) => line + "\n";
function parse(line) {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {}
}

/** Turns go's JSON back into its usual text, which shows only the tests that failed. */
function goText(verbose) {
  const held = new Map();
  return (line) => {
    const event = parse(line);
    if (!event || !event.Action) return asItIs(line);
    const { Action, Package, Test, Output = "" } = event;
    if (verbose || Action === "build-output") return Output;
    if (!held.has(Package)) held.set(Package, new Map());
    const tests = held.get(Package);
    if (!Test || Test.startsWith("Benchmark") || Output.includes("\t" + Package + "\t")) {
      const rest = Output.startsWith("FAIL") ? [...tests.values()].join("") : "";
      if (rest) tests.clear();
      if (Test || /^(FAIL|ok |\? |coverage: |Benchmark|\t.*coverage: )/.test(Output)) return rest + Output;
    }
    const text = tests.get(Test) || "";
    if (Output && !/^(PASS\n|=== )/.test(Output)) {
      const more = /^\s*--- FAIL/.test(Output) ? Output + text : text + Output;
      tests.set(Test, more.length > 65536 ? more.slice(-32768) : more);
    }
    if (!/^(pass|skip|fail)$/.test(Action)) return "";
    tests.delete(Test);
    return Action === "fail" ? text : "";
  };
}

/** Whole packages, since a test may rely on those that ran before it. */
function goPackages(args, wanted, cwd) {
  if (!wanted || !args.includes("./...") || has(args, /^--?cover/)) return args;
  const folders = [...new Set(wanted.filter((test) => existsSync(test.file)).map((test) => path.dirname(test.file)))];
  const inside = folders.filter((folder) => (folder + "/").startsWith(cwd + "/"));
  const inOtherModule = (folder) => folder !== cwd && (existsSync(folder + "/go.mod") || inOtherModule(path.dirname(folder)));
  if (inside.some(inOtherModule)) return args;
  return inside.length > 0 && args.flatMap((arg) => (arg === "./..." ? inside.map((folder) => "./" + path.relative(cwd, folder)) : arg));
}

exports.go = ({ args, wanted, ask }) => {
  const words = [...args];
  const at = words.slice(0, 2).findIndex((arg) => /^-C(=|$)/.test(arg));
  const move = at < 0 ? [] : words.splice(at, words[at] === "-C" ? 2 : 1);
  if (words.shift() !== "test" || has(words, /^--?(c|n|h|help|list(=.*)?|json=false)$/)) return;
  const cwd = path.resolve(move.length > 0 ? move[1] || move[0].slice(3) : ".");
  const modules = ask(...move, "list", "-m", "-f", "{{.Path}} {{.Dir}}").split("\n").filter(Boolean);
  const file = words.find((arg) => arg.endsWith(".go"));
  if (file) modules.push("command-line-arguments " + path.dirname(path.resolve(cwd, file)));
  const narrowed = goPackages(words, wanted, cwd);
  const json = has(words, /^--?json(=true)?$/);
  // A cached pass can outlive a change to a file that the test reads.
  const added = ["-json", ...(/-count=/.test(process.env.GOFLAGS) ? [] : ["-count=1"])];
  return {
    project: { modules, failsFast: has([...words, process.env.GOFLAGS || ""], /-(test\.)?failfast/) },
    runs: narrowed ? [[...move, "test", ...added, ...narrowed]] : [],
    show: json ? asItIs : goText(has(words, /^--?(test\.)?v(=true)?$/)),
    showErrors: json,
  };
};

/** One run for each wanted target, so that a target that does not build hides no other. */
function cargoTargets(args, wanted, metadata) {
  const chosen = /^(--(lib|bins?|tests?|examples?|bench(es)?|doc|all-targets|package|exclude)(=|$)|-p)/;
  const members = has(args, /^--(workspace|all)$/) ? metadata.workspace_members : metadata.workspace_default_members;
  if (!wanted || !members || has(args, chosen)) return [[]];
  const targets = metadata.packages.filter((crate) => members.includes(crate.id)).flatMap((crate) => crate.targets);
  const roots = new Set(wanted.map((test) => path.resolve(settings.root, test.name.split(" > ")[0])));
  const flags = new Set(has(wanted.map((test) => test.name), / > doctest > /) && targets.some((target) => target.doctest) ? ["--doc"] : []);
  for (const target of targets.filter((target) => target.test && roots.has(target.src_path))) {
    if ((target["required-features"] || []).length > 0) return [[]];
    flags.add(/^(bin|test|example|bench)$/.test(target.kind[0]) ? "--" + target.kind[0] + "=" + target.name : "--lib");
  }
  return [...flags].map((flag) => [flag]);
}

exports.cargo = ({ args, wanted, ask, env }) => {
  const at = args.findIndex((arg, index) => !/^[-+]/.test(arg) && !/^(--config|--color|-Z)$/.test(args[index - 1]));
  if (!/^t(est)?$/.test(args[at]) || has(args, /^(--no-run|--list|--help|-h)$/)) return;
  const isQuiet = (arg, index, all) => /^(-q|--quiet|--format=terse)$/.test(arg) || [index, index - 1].some((i) => all[i] === "--format" && all[i + 1] === "terse");
  const loud = (words) => words.filter((...rest) => !isQuiet(...rest));
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const own = loud(args.slice(at + 1, end));
  const manifest = own.flatMap((arg, index) => (/^--manifest-path/.test(arg) || own[index - 1] === "--manifest-path" ? arg : []));
  const metadata = parse(ask(...args.slice(0, at).filter((arg) => arg.startsWith("+")), "metadata", "--no-deps", "--format-version=1", ...manifest)) || {};
  const formats = has(own, /^--message-format/);
  const added = [...(own.includes("--no-fail-fast") ? [] : ["--no-fail-fast"]), ...(formats ? [] : ["--message-format=json"])];
  const quiet = args.some(isQuiet);
  env.CARGO_TERM_QUIET = "false";
  return {
    project: { workspace: metadata.workspace_root },
    runs: cargoTargets(own, wanted, metadata).map((flags) => [...loud(args.slice(0, at)), "test", ...added, ...flags, ...own, ...loud(args.slice(end))]),
    show(line) {
      const event = !formats && line.startsWith('{"reason":') && parse(line);
      if (event) return (event.message && event.message.rendered) || "";
      return quiet && /^(test .* \.\.\. (ok|ignored.*)$| +(Compiling|Finished|Running|Doc-tests) )/.test(line) ? "" : asItIs(line);
    },
  };
};

exports.maven = ({ args, wanted }) => {
  if (!has(args, /^(test|package|verify|install|deploy|integration-test|(surefire|failsafe):.*test)$/)) return;
  const quiet = has(args, /^(-q|--quiet)$/);
  const classes = [...new Set((wanted || []).map((test) => path.parse(test.file).name))];
  const canNarrow = classes.length > 0 && !has(args, /^(-D)?test=|^(package|verify|install|deploy|integration-test)$/);
  const narrowing = ["-Dtest=" + classes.map((name) => name + "," + name + "$*"), "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"];
  return {
    runs: [[...args.filter((arg) => !/^(-q|--quiet)$/.test(arg)), ...(canNarrow ? narrowing : [])]],
    show: (line) => (quiet && /^(\x1b\[[\d;]*m)*(\[(\x1b\[[\d;]*m)?(INFO|WARNING)|Download(ing|ed) from|Progress |$)/.test(line) ? "" : asItIs(line)),
  };
};

exports.ctest = ({ args, wanted, ask }) => {
  if (has(args, /^(-N|--show-only.*|--version|--help.*|-S|--script|--build-and-test|--print-labels)$/)) return;
  const quiet = has(args, /^(-Q|--quiet)$/);
  const words = args.filter((arg) => !/^(-Q|--quiet|--progress)$/.test(arg));
  if (wanted && wanted.length > 0 && wanted.length <= 100 && !has(args, /^(-[RIUDT]|--tests-|--union|--no-tests|--preset)/)) {
    // A test that is set to run after another may need what that one leaves behind.
    const listing = ask(...words, "--show-only=json-v1");
    const names = wanted.map((test) => test.titles[0]);
    const pattern = "^(" + names.map((name) => name.replace(/[^\w]/g, "\\$&")).join("|") + ")$";
    if (!listing.includes('"DEPENDS"') && names.some((name) => listing.includes(JSON.stringify(name)))) words.push("-R", pattern);
  }
  return { runs: [words], show: quiet ? () => "" : asItIs };
};
`;
