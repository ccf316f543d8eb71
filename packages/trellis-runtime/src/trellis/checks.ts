import { type CheckResult, checkEntry, type Entry, type MeasuredFile } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { Attempt } from "../engine/attempt.js";
import { runChecks } from "../engine/commands.js";
import type { Head } from "../engine/files.js";
import type { Lane } from "../engine/lane.js";
import type { Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";
import { EspalierError } from "../errors.js";
import type { Examiner } from "./author.js";
import { describeTask, type Job, type TaskPlace, type TrellisRun } from "./job.js";
import { findTestChanges } from "./test-changes.js";
import { findApproval, objections, type Proof } from "./verdict.js";

/** No edit can supply a program that is not installed, so such a check would only burn the fuel. */
function refuseMissingProgram({ command, exitCode, output }: CheckResult): void {
  const program = exitCode === 127 && /: ([\w.+-]+): (?:command )?not found/.exec(output)?.[1];
  if (!program || !command.split(/[\s;&|()]+/).includes(program)) return;
  const message = `The check ${JSON.stringify(command)} cannot run: there is no program "${program}" on the PATH. Correct the check, or install the program.`;
  throw new EspalierError("check_not_found", message);
}

/** The output of a `check` task. */
export interface CheckRound {
  on: "baseline" | "result" | "original_tests";
  checks: CheckResult[];
}

/** Runs the caller's checks for the root, and keeps what they last showed. */
export class Checks implements Examiner {
  private baseline: CheckResult[] = [];
  private latest: CheckResult[] = [];
  private withOriginalTests: CheckResult[] | undefined;
  private changed: Pick<MeasuredFile, "path" | "status" | "blob">[] = [];
  private checkedHead: Head;

  constructor(
    private readonly trellis: TrellisRun,
    private readonly lane: Lane,
    private readonly root: Job,
  ) {
    this.checkedHead = lane.head;
  }

  takeBaseline(): Step<void> {
    const { checks: commands } = this.trellis.settings;
    const baseline = this.step(
      { phase: "check", step: "baseline" },
      { head: this.lane.head, inputs: { checks: commands } },
      async (attempt) => {
        const round = await this.runAll(attempt, "baseline");
        if (attempt.setup?.passed === false) {
          throw new EspalierError(
            "invalid_options",
            `The setup command fails before any work. Mend it in the config.\n${attempt.setup.output.slice(-2000)}`,
          );
        }
        for (const check of round.checks) refuseMissingProgram(check);
        return round;
      },
    );
    return Effect.map(baseline, ({ checks }) => {
      this.baseline = checks;
      this.latest = checks;
    });
  }

  examine(generation: number): Step<void> {
    return Effect.gen({ self: this }, function* () {
      const { trellis } = this;
      const { head } = this.lane;
      if (head === null || head === this.checkedHead) return;
      const result = yield* this.step({ phase: "check", generation }, { head }, async (attempt) => {
        const round = await this.runAll(attempt, "result");
        const changes = await findTestChanges(trellis, head);
        const files = Object.fromEntries(changes.map((change) => [change.path, change.original]));
        const label = { runId: trellis.run.runId, message: "Put the original tests back" };
        const doubtful = changes.length > 0 && round.checks.every((check) => check.passed);
        const restored = doubtful
          ? await (await trellis.run.files.workspace()).rewrite({ commit: head, files, ...label })
          : undefined;
        return { ...round, testChanges: changes.map(({ path, status, blob }) => ({ path, status, blob })), restored };
      });
      Object.assign(this, {
        checkedHead: head,
        latest: result.checks,
        changed: result.testChanges,
        withOriginalTests: undefined,
      });
      if (!result.restored) return;
      const place: TaskPlace = { phase: "check", step: "original-tests", generation };
      const again = yield* this.step(place, { head: result.restored }, (attempt) =>
        this.runAll(attempt, "original_tests"),
      );
      this.withOriginalTests = again.checks;
    });
  }

  proof(): Proof {
    const nodes = [...this.trellis.settled.values()];
    // A new test is worth naming only when the pass depends on it.
    const needed = this.withOriginalTests?.some((check) => !check.passed);
    const testChanges = this.changed
      .filter(({ status }) => needed || status !== "added")
      .map((change) => ({
        path: change.path,
        status: change.status,
        approvedBy: this.trellis.settings.allowTestChanges ? "caller" : findApproval(change, nodes, this.checkedHead),
      }));
    return { baseline: this.baseline, checks: this.latest, testChanges, withOriginalTests: this.withOriginalTests };
  }

  satisfied(): boolean {
    return objections(this.proof()).length === 0;
  }

  entries(): Entry[] {
    const entries = this.latest.map((check) => checkEntry(check, "on the files as they are now"));
    const failedOriginals = this.withOriginalTests?.filter((check) => !check.passed) ?? [];
    if (failedOriginals.length === 0 || this.satisfied()) return entries;
    const fix = "Have the changes undone, or reviewed by a role that did not make them.";
    return [
      ...entries,
      ...failedOriginals.map((check) => checkEntry(check, "with the original tests put back")),
      { head: "This pass does not count", details: [...objections(this.proof()), fix] },
    ];
  }

  private step<Output>(
    place: TaskPlace,
    spec: { head: Head; inputs?: Record<string, unknown> },
    compute: (attempt: Attempt) => Promise<Output>,
  ): Step<Output> {
    const descriptor = describeTask(this.trellis, this.root, place);
    return Effect.map(runStep(this.trellis.run, { ...spec, descriptor }, compute), ({ output }) => output);
  }

  private async runAll(attempt: Attempt, on: CheckRound["on"]): Promise<CheckRound> {
    const checks = await runChecks(this.trellis.run, attempt, this.trellis.settings.checks);
    return { on, checks };
  }
}
