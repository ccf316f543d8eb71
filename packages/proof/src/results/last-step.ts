// Decides whether failed tests kept a check from running something else. In doubt they did.

import { posix } from "node:path";
import type { Runner } from "../types.js";
import { hasFailedTest, type Session } from "./session.js";
import type { Step } from "./steps.js";

const NAMES_TESTS = /(^|[/:._-])(tests?|specs?)([/:._-]|$)/;
/** Programs that run other commands, which are not followed. */
const RUNS_OTHERS = /^(npm|pnpm|yarn|bun|make|just|turbo|lerna|nx|run-[sp]|npm-run-all2?|concurrently|xargs|done)$/;
const FAILS_FAST = /^(-x|--?(bail|fail-?fast|maxfail|exitfirst|stop-on-\w+)(=.*)?)$/;

/** The runners that the step is a plain call of, with nothing left to do once the tests have run. */
function runnersOf([path = "", ...args]: Step): Runner[] {
  const program = posix.basename(path);
  const operands = args.filter((arg) => !/^[-+]/.test(arg));
  const isNode = /^(node|tsx|ts-node)$/.test(program);
  const isPython = /^(python[\d.]*|coverage)$/.test(program);
  const names = isNode || isPython ? operands.map((arg) => posix.basename(arg).replace(/\.[cm]?js$/, "")) : [program];
  for (const name of names) {
    if (name === "vitest" || name === "jest" || name === "unittest" || name === "ctest") return [name];
    if (/^_?mocha$/.test(name)) return ["mocha"];
    if (/^py\.?test$/.test(name)) return ["pytest"];
  }
  const namesTests = operands.some((arg) => NAMES_TESTS.test(arg));
  if (isNode && (args.includes("--test") || namesTests)) return ["node"];
  if (isPython && namesTests) return ["unittest", "pytest"];
  if ((program === "go" || program === "cargo") && operands.some((arg) => /^t(est)?$/.test(arg))) return [program];
  if (program === "gotestsum") return ["go"];
  if (program === "react-scripts" && operands[0] === "test") return ["jest"];
  const goals = operands.filter((arg) => /^(test|package|verify|install|deploy|site|[\w-]+:[a-z-]+)$/.test(arg));
  return /^mvnw?$/.test(program) &&
    /^(surefire:)?test$/.test(goals.at(-1) ?? "") &&
    goals.every((goal) => /test$|:/.test(goal))
    ? ["maven"]
    : [];
}

/** A program such as `node scripts/test.js` or `tox`, which may start any runner. */
const isTestDriver = ([program = "", script = ""]: Step): boolean =>
  /^(tox|nox)$/.test(program) || [program, script].some((path) => /(^|\/)(run[_-]?)?tests?\.\w+$/.test(path));

/** Whether the check ran all its commands, and has no cause to fail but failed tests. */
export function reachedTheEnd(run: {
  steps: readonly Step[];
  sessions: readonly Session[];
  exitCode: number;
}): boolean {
  const { steps, sessions, exitCode } = run;
  if (!sessions.some(hasFailedTest)) return exitCode === 0;
  const last = steps.at(-1) ?? [];
  if (sessions.some((session) => session.runner === "junit" && hasFailedTest(session)))
    return steps.length === 1 && !RUNS_OTHERS.test(last[0] ?? "") && !last.some((word) => FAILS_FAST.test(word));

  const runner = sessions.findLast((session) => runnersOf(last).includes(session.runner))?.runner;
  if (!runner) return false;
  // An earlier step that cannot be followed may have started the same runner.
  if (steps.some((step) => RUNS_OTHERS.test(step[0] ?? "") && step.some((word) => NAMES_TESTS.test(word))))
    return false;
  const own = sessions.filter((session) => session.runner === runner);
  const commandOf = (session: Session): unknown => session.command ?? session;
  const mayStartIt = (step: Step): boolean => runnersOf(step).includes(runner) || isTestDriver(step);
  if (new Set(own.map(commandOf)).size < steps.filter(mayStartIt).length) return false;
  const lastCommand = own.map(commandOf).at(-1);
  return exitCode === 0 || own.some((session) => commandOf(session) === lastCommand && hasFailedTest(session));
}
