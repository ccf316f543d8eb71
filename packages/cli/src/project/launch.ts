import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { isWorkflow, type RunView, type Workflow } from "@espalier/trellis-runtime";
import { findCheckout } from "@espalier/workspace";
import { z } from "zod";
import { CommandError } from "../command-error.js";
import { printNote } from "../display/terminal.js";
import { type Config, castFor } from "./config.js";
import { loadDefaultExport } from "./load-module.js";
import { trellisWorkflow } from "./trellis-workflow.js";

/** A fork may have a config file of its own. */
const common = z.object({ config: z.string().optional() });

/** Stored with each run, so that its id is enough to load its workflow again. */
const launchSchema = z.discriminatedUnion("kind", [
  common.extend({
    kind: z.literal("trellis"),
    checks: z.array(z.string()),
    allowTestChanges: z.boolean(),
    approvePlans: z.boolean(),
  }),
  // For a detached run, and a fork of one, `file` is relative to the run's folder.
  common.extend({ kind: z.literal("file"), file: z.string(), sha256: z.string() }),
]);
export type Launch = z.output<typeof launchSchema>;

export function launchOf({ runId, launch }: Pick<RunView, "runId" | "launch">): Launch {
  const found = launchSchema.safeParse(launch).data;
  if (found) return found;
  throw new CommandError(
    `Run ${runId} was started by a program. Go on with it there, with resumeWorkflow or forkWorkflow.`,
  );
}

export function hashOf(file: string): string {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new CommandError(`There is no workflow file ${file}. "espalier workflow list" shows what can be run.`);
  }
  return createHash("sha256").update(readFileSync(file)).digest("hex");
}

export function launchFor(
  name: string,
  {
    check = [],
    allowTestChanges = false,
    approvePlans = false,
  }: { check?: string[]; allowTestChanges?: boolean; approvePlans?: boolean },
): Launch {
  if (name === "trellis") return { kind: "trellis", checks: check, allowTestChanges, approvePlans };
  const file = resolve(name);
  const sha256 = hashOf(file);
  if (check.length > 0 || allowTestChanges || approvePlans) {
    throw new CommandError(
      "--check, --allow-test-changes and --approve-plans are for the trellis workflow. In a file, give <Trellis> the props checks, allowTestChanges and approvePlans.",
    );
  }
  return { kind: "file", file, sha256 };
}

async function loadTrellis(
  launch: Extract<Launch, { kind: "trellis" }>,
  config: Config,
  cwd: string,
): Promise<Workflow> {
  if (!(await findCheckout(cwd))) {
    throw new CommandError(
      `${cwd} is not in a git repository, and Trellis works on one. Go to your project, or run "git init".`,
    );
  }
  const { agents, source } = await castFor(config);
  if (!config.agents) printNote(`Agents: ${source}.`);
  return trellisWorkflow({
    agents,
    checks: [...new Set([...(config.checks ?? []), ...launch.checks])],
    allowTestChanges: launch.allowTestChanges || config.allowTestChanges,
    criticalExecutionPolicy: config.criticalExecutionPolicy,
    approvePlans: launch.approvePlans || config.approvePlans,
    memory: config.memory,
  });
}

export async function loadWorkflow(launch: Launch, config: Config, cwd: string): Promise<Workflow> {
  if (launch.kind === "trellis") return loadTrellis(launch, config, cwd);
  const file = resolve(cwd, launch.file);
  if (hashOf(file) !== launch.sha256) {
    printNote(
      `The workflow file ${launch.file} has changed since this run began. Its finished tasks are compared with it first.`,
    );
  }
  const loaded = await loadDefaultExport(file, cwd);
  if (isWorkflow(loaded)) return loaded;
  throw new CommandError(
    `${launch.file} has no workflow as its default export. End it with: export default defineWorkflow({ name }, (ctx) => ...)`,
  );
}
