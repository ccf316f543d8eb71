import { roles } from "@espalier/trellis-ir";
import { commandOf, databaseUrl, openJournal, sandboxSetting, stateDirFor } from "@espalier/trellis-runtime/internal";
import { findCheckout, probeGit, probeSandbox } from "@espalier/workspace";
import { table } from "../display/format.js";
import { plain, print, printJson } from "../display/terminal.js";
import { type Config, castFor, findConfig, loadConfig } from "../project/config.js";

interface Finding {
  name: string;
  ok: boolean;
  detail: string;
}

function fail(problem: string): never {
  throw new Error(problem);
}

async function describeAgents(config: Config): Promise<string> {
  const { agents, source } = await castFor(config);
  const sandbox = sandboxSetting(config.sandbox);
  for (const agent of new Set(Object.values(agents).flat())) {
    await agent.preflight?.({ sandbox })?.catch((error: Error) => fail(`${agent.id}: ${error.message}`));
  }
  const cast = roles.map(
    (role) =>
      `${role}: ${[agents[role]]
        .flat()
        .map((agent) => agent.id)
        .join(", then ")}`,
  );
  return [`from ${source}; no model was called`, ...cast].join("\n");
}

/** Each gives what it found, or throws the cause and the fix. They run in order. */
function examinations(cwd: string): Record<string, () => Promise<string>> {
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
      return `${stateDirFor(cwd)}${databaseUrl() ? "\nruns and memory are in Postgres, which answers" : ""}`;
    },
    async config() {
      config = await loadConfig(cwd);
      return findConfig(cwd) ?? 'none; "espalier init" writes one';
    },
    async sandbox() {
      if (config?.sandbox === false) return "turned off by the config: commands run with all your rights";
      const probe = await probeSandbox();
      return probe.ok ? probe.backend : fail(probe.problem);
    },
    agents: () => describeAgents(loaded()),
    checks: async () =>
      loaded().checks?.map(commandOf).join("\n") ||
      "none in the config; without --check a result rests on the agents' word",
  };
}

export async function doctor({ json }: { json?: boolean }): Promise<number> {
  const findings: Finding[] = [];
  for (const [name, examine] of Object.entries(examinations(process.cwd()))) {
    try {
      findings.push({ name, ok: true, detail: await examine() });
    } catch (error) {
      findings.push({ name, ok: false, detail: (error as Error).message });
    }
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
