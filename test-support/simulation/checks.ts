// The project that git scenarios work on: its files, its checks, and the edits that scripted agents make to it.

import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeFiles } from "../project.js";
import { seeded } from "../random.js";
import { drawing } from "./odds.js";

/** Each test is one line of shell. The script starts no other process, so a round of checks costs little. */
const runner = `status=0
echo '<testsuite>' > junit.xml
for test in tests/*.sh \${also:+tests/$also/*.sh}; do
  if . "./$test"; then result=; else result='<failure message="It fails."/>' status=1; echo "$test"; fi
  echo "<testcase name='$test' file='$test'>$result</testcase>" >> junit.xml
done
echo '</testsuite>' >> junit.xml
exit $status
`;

/** It fails from the start, and only a check that sets `also=old` runs it. */
const oldFailure = "tests/old/mended.sh";

export const projectFiles = {
  ".gitignore": "junit.xml\n",
  "check.sh": runner,
  "shared.txt": "Shared\n",
  "sums.test.js": "// Tests\n",
  "tests/sound.sh": "[ ! -e broken.txt ]\n",
  [oldFailure]: "[ -e mended.txt ]\n",
};

/** Gives the file's lines, so that an edit which is lost or made twice shows in the result as well as in the tree. */
export function appendTo(dir, path, line) {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  appendFileSync(join(dir, path), `${line}\n`);
  return readFileSync(join(dir, path), "utf8").split("\n").length;
}

/** Changes the code, and perhaps also what the checks say of it. */
export function randomEdit(dir, name, happens) {
  appendTo(dir, `${name}.txt`, name);
  if (happens("addsTest")) writeFiles(dir, { [`tests/${name}.sh`]: `[ -e ${name}.txt ]\n` });
  if (happens("editsTest")) writeFiles(dir, { "tests/sound.sh": "! [ -e broken.txt ]\n" });
  if (happens("mendsOldFailure")) writeFiles(dir, { "mended.txt": "Mended\n" });
  const isBroken = existsSync(join(dir, "broken.txt"));
  if (happens(isBroken ? "repairsTest" : "breaksTest")) writeFiles(dir, { "broken.txt": isBroken ? null : "Broken\n" });
}

/** The options of the proof with this id. The proofs of a workflow share their main check, so one can reuse a baseline. */
export function randomTerms(id, { scenario, random, flagDir }) {
  const [shared, own] = [seeded(`checks ${scenario.seed}`), random].map((source) => drawing(source, scenario));
  // The runtime takes this for one command. It would follow `sh check.sh` line by line, and never find the report complete.
  const run = shared("oldFailure") ? "also=old . ./check.sh" : ". ./check.sh";
  const main = shared("report") ? { run, report: "junit.xml" } : run;
  return {
    checks: [main, ...(own("flakyCheck") ? [`[ ! -e ${join(flagDir, id)} ]`] : [])],
    ...(run.includes("old") && random.chance(0.9) && { allowFailing: true }),
    ...(own("noReview") && { review: false }),
    ...(random.chance(0.5) && { allowTestChanges: true }),
  };
}

/** The id of the workflow's step that a task belongs to. */
export const stepOf = (taskId) => taskId.split(/\W/)[0];

/** A flaky check fails in each first round on a result. Counting its runs instead would let a crash change its answer. */
export function steerFlakyCheck(flagDir, { type, id, meta }) {
  if (type !== "task.started" || meta.trellis?.phase !== "check") return;
  const flag = join(flagDir, stepOf(id));
  if (/baseline|recheck|tests|verdict/.test(id)) rmSync(flag, { force: true });
  else appendFileSync(flag, "");
}

/** Runs the checks of these proofs on a branch with git and a shell alone. Gives each failure that its terms do not allow. */
export function failuresOn({ cwd, branch = "main", flagDir }, proofs) {
  const env = { PATH: process.env.PATH };
  execFileSync("git", ["checkout", "-q", branch], { cwd, env });
  return proofs.flatMap(({ id, checks, allowFailing }) => {
    rmSync(join(flagDir, id), { force: true });
    return checks.flatMap((check) => {
      const { status, stdout } = spawnSync("sh", ["-c", check.run ?? check], { cwd, env, encoding: "utf8" });
      const isAllowed = allowFailing && check.report && stdout.trim() === oldFailure;
      return status === 0 || isAllowed ? [] : `${id}: ${check.run ?? check}: ${stdout}`;
    });
  });
}
