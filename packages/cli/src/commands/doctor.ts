import {
  type Comparison,
  commandOf,
  compareChecks,
  databaseUrl,
  distinctChecks,
  openJournal,
  stateDirFor,
} from "@espalier/trellis-runtime/internal";
import { findCheckout, probeGit, probeSandbox, requireIncluded } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { comparisonLines } from "../display/comparison.js";
import { table } from "../display/format.js";
import { plain, print, printJson, printNote } from "../display/terminal.js";
import { castFor } from "../project/cast.js";
import { type Config, environmentIn, findConfig, loadConfig } from "../project/config.js";
import { detectChecks } from "../project/detect-checks.js";
import { describeAgents, describeNames } from "./doctor-agents.js";
import { exitCodes, interruption } from "./foreground.js";

interface Finding {
  name: string;
  ok: boolean;
  detail: string;
  comparison?: Comparison;
}

interface DoctorFlags {
  json?: boolean;
  compare?: boolean;
  call?: boolean;
  agent?: string;
  check?: string[];
}

function fail(problem: string): never {
  throw new Error(problem);
}

/** Each gives what it found, or throws the cause and the fix. They run in order. */
function examinations(cwd: string, agent: string | undefined): Record<string, () => Promise<string>> {
  let config: Config | undefined;
  const loaded = (): Config => config ?? fail("Unknown until the config loads.");
  return {
    async git() {
      const git = await probeGit();
      return git.ok ? git.version : fail(git.problem);
    },
    repository: async () =>
      (await findCheckout(cwd)) ?? fail('This folder is not in a git repository. Run "git init".'),
    async state() {
      const journal = await openJournal(stateDirFor(cwd));
      // Delivering nothing changes nothing, but needs a journal that can be written.
      await Promise.all([journal.list({ limit: 1 }), journal.markDelivered([])]).finally(() => journal.close());
      const url = databaseUrl();
      return [stateDirFor(cwd), ...(url ? await (await import("./cluster/examine.js")).examineDatabase(url) : [])].join(
        "\n",
      );
    },
    async config() {
      config = await loadConfig(cwd);
      requireIncluded(cwd, config.include);
      return findConfig(cwd) ?? 'none; "espalier init" writes one';
    },
    async sandbox() {
      if (config?.sandbox === false) return "turned off by the config: commands run with all your rights";
      const probe = await probeSandbox();
      return probe.ok ? probe.backend : fail(probe.problem);
    },
    agents: async () => describeAgents(await castFor(loaded(), { agent }), loaded()),
    names: () => describeNames(config),
    async checks() {
      const named = loaded().checks?.map(commandOf).join("\n");
      const found = named ? [] : (await detectChecks(cwd)).map(({ run, kind }) => `${run} (found: ${kind})`);
      return named || found.join("\n") || 'none in the config, and none found; give "espalier run" one with --check';
    },
  };
}

async function compareIn(cwd: string, given: string[], interrupt: AbortSignal): Promise<Omit<Finding, "name">> {
  const config = await loadConfig(cwd);
  const named = distinctChecks([...(config.checks ?? []), ...given]);
  const checks = named.length > 0 ? named : (await detectChecks(cwd)).map(({ run }) => run);
  if (checks.length === 0) fail('There is no check to compare. Give one, as in --check "npm test".');
  printNote("Running the checks in this checkout with all your rights, and then as in a run.");
  const comparison = await compareChecks({ ...environmentIn(config), cwd, checks, interrupt });
  const ok = comparison.checks.every(
    ({ passedByHand, tests }) => passedByHand && tests.every(({ byHand, inRun }) => byHand === inRun),
  );
  return { ok, detail: comparisonLines(comparison).join("\n"), comparison };
}

async function callsIn(cwd: string, agent: string | undefined, interrupt: AbortSignal): Promise<Finding[]> {
  const config = await loadConfig(cwd).catch(() => undefined);
  const cast = config && (await castFor(config, { agent }).catch(() => undefined));
  if (!cast) return [{ name: "call", ok: false, detail: 'Unknown until "agents" is mended.' }];
  return (await import("./doctor-call.js")).callAgents(cast, { config, interrupt });
}

export async function doctor({ json, compare, call, agent, check = [] }: DoctorFlags): Promise<number> {
  if (check.length > 0 && !compare) throw new CommandError("--check is for --compare. Give both.");
  const findings: Finding[] = [];
  for (const [name, examine] of Object.entries(examinations(process.cwd(), agent))) {
    try {
      findings.push({ name, ok: true, detail: await examine() });
    } catch (error) {
      findings.push({ name, ok: false, detail: (error as Error).message });
    }
  }
  const interrupt = call || compare ? interruption() : undefined;
  if (call && interrupt) {
    findings.push(...(await callsIn(process.cwd(), agent, interrupt)));
    if (interrupt.aborted) return exitCodes.interrupted;
  }
  if (compare && interrupt) {
    const blocker = findings.find(({ name, ok }) => !ok && name !== "agents" && name !== "call");
    const found = blocker
      ? { ok: false, detail: `Unknown until "${blocker.name}" is mended.` }
      : await compareIn(process.cwd(), check, interrupt).catch((error: Error) => ({
          ok: false,
          detail: error.message,
        }));
    if (interrupt.aborted) return exitCodes.interrupted;
    findings.push({ name: "compare", ...found });
  }
  const rows = findings.flatMap(({ name, ok, detail }) =>
    plain(detail)
      .split("\n")
      .map((line, index) => (index > 0 ? ["", "", line] : [ok ? "ok" : "FIX", name, line])),
  );
  if (json) printJson(findings);
  else print(table(rows).join("\n"));
  return findings.every((finding) => finding.ok) ? 0 : 1;
}
