import { dropReasons, type Finding, type MiningEvent, type MiningResult, mineCases } from "@espalier/evals";
import type { Check } from "@espalier/proof";
import { detectedAs, distinctChecks } from "@espalier/trellis-runtime/internal";
import { count, duration } from "@espalier/trellis-runtime/projection";
import { canRedraw, oneLine, plain, print, printJson, printNote, reserveStdout } from "../../display/terminal.js";
import type { ProofFlags } from "../../options.js";
import { loadConfig } from "../../project/config.js";
import { requireChecks } from "../../project/detect-checks.js";
import { requireCheckout } from "../../project/launch.js";
import { exitCodes, interruption } from "../foreground.js";
import { checksLine } from "../solve/start.js";

interface MineFlags extends Pick<ProofFlags, "check" | "allowFailing"> {
  count?: number;
  out?: string;
  fresh?: boolean;
  json?: boolean;
}

const titleOf = ({ commit, subject }: Pick<Finding, "commit" | "subject">): string =>
  `${commit.slice(0, 10)} ${oneLine(subject, 60)}`;

function verdictOn(finding: Finding): string {
  if ("reason" in finding)
    return `dropped, since ${dropReasons[finding.reason]}${finding.detail ? `: ${oneLine(finding.detail, 400)}` : ""}`;
  const { fix, meta = {} } = finding.case;
  const flag = meta.givesAway ? `. Its message gives the fix away. ${oneLine(String(meta.givesAway))}` : "";
  return `kept, with ${count(fix?.tests.length ?? 0, "hidden test")}${flag}`;
}

/** A line on standard error for each commit. A terminal also shows the one whose checks are running. */
async function openProgress(): Promise<{ show(event: MiningEvent): void; close(): void }> {
  let [wanted, running] = [0, undefined as { title: string; since: number } | undefined];
  const frame = (): string[] =>
    running ? [`  testing ${running.title}  ${duration(Date.now() - running.since)}`] : [];
  const hide = canRedraw() ? (await import("../../display/live-region.js")).showLive(frame) : undefined;
  return {
    show(event) {
      running = event.type === "commit.started" ? { title: titleOf(event), since: Date.now() } : undefined;
      if (event.type === "commit.examined")
        printNote(`[${event.cases}/${wanted}] ${titleOf(event.finding)}: ${verdictOn(event.finding)}`);
      else if (event.type === "mining.started") {
        wanted = event.count;
        const earlier = event.cases > 0 ? ` Earlier commands have found ${event.cases}.` : "";
        printNote(`Looking for ${count(wanted, "case")} in ${count(event.commits, "commit")}, newest first.${earlier}`);
      }
    },
    close: () => hide?.(),
  };
}

const endings: Record<MiningResult["ended"], string> = {
  enough: "For more, give a higher --count.",
  history: "No commit is left.",
  too_old:
    "It stopped, since the checks fail on commit after commit. They may need older dependencies, which the config's setup can install, or another --check. Run the same command to try older commits all the same.",
  interrupted: "It was interrupted. Run the same command to go on.",
};

function summaryOf({ file, ended, cases, findings, timeMs }: MiningResult): string {
  const dropped = Object.entries(dropReasons)
    .map(([reason, text]) => ({
      text,
      times: findings.filter((one) => "reason" in one && one.reason === reason).length,
    }))
    .filter(({ times }) => times > 0)
    .sort((one, other) => other.times - one.times);
  const flagged = cases.filter(({ meta }) => meta?.givesAway).map(({ id }) => id);
  return [
    `${count(cases.length, "case")} from ${count(findings.length, "commit")}, in ${duration(timeMs)}. ${endings[ended]}`,
    ...(dropped.length > 0
      ? ["Dropped:", ...dropped.map(({ text, times }) => `${`${times}`.padStart(6)}  ${text}`)]
      : []),
    ...(flagged.length > 0
      ? [
          `The messages of these give the fix away. Reword each prompt, and delete its "givesAway": ${flagged.join(", ")}`,
        ]
      : []),
    ...(cases.length > 0 ? [`The cases are in ${file}`] : []),
  ].join("\n");
}

/** Today's linter says nothing about an old commit, and a type error is no failing test. */
const runsTests = (check: Check): boolean => (detectedAs(check) ?? "test") === "test";

export async function mine(revision: string | undefined, flags: MineFlags): Promise<number> {
  reserveStdout();
  const cwd = process.cwd();
  await requireCheckout(cwd);
  const config = await loadConfig(cwd);
  const { sandbox, include, setup, timeoutMs, tests } = config;
  const named = distinctChecks([...(config.checks ?? []), ...(flags.check ?? [])]).filter(runsTests);
  const checks = named.length > 0 ? named : (await requireChecks(cwd)).filter(runsTests);
  printNote(checksLine(checks));
  const progress = await openProgress();
  const result = await mineCases({
    ...{ cwd, revision, checks, tests, sandbox, include, setup, timeoutMs },
    allowFailing: flags.allowFailing ?? config.allowFailing,
    count: flags.count,
    file: flags.out,
    fresh: flags.fresh,
    interrupt: interruption(),
    onProgress: progress.show,
  }).finally(progress.close);
  if (flags.json) printJson(result);
  else print(plain(summaryOf(result)));
  if (result.ended === "interrupted") return exitCodes.interrupted;
  return result.cases.length > 0 ? exitCodes.succeeded : exitCodes.failed;
}
