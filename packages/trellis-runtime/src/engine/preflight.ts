import { type Agent, AgentError, type Enforcement, type SandboxSetting } from "@espalier/tool-context";
import {
  findCheckout,
  findCheckoutUses,
  hasMounts,
  probeSandbox,
  requireIncluded,
  withheldNames,
} from "@espalier/workspace";
import { EspalierError, messageOf, someOf } from "../errors.js";
import type { Measure } from "../journal/charge.js";
import type { RunEvent } from "../journal/events.js";

/** What a workflow needs, as far as that can be told before it runs. */
export interface Needs {
  /** Each with the measures in which a budget limits it. */
  agents: Map<Agent, Set<Measure>>;
  workspace: boolean;
  /** Whether the runtime itself will run commands. */
  commands: boolean;
  /** The commands of the checks. */
  checks: string[];
}

type Recorder = (event: RunEvent) => Promise<void>;

function requireMeasurable(agent: Agent, measures: Iterable<Measure>): void {
  for (const measure of measures) {
    const fault =
      agent.metered === false
        ? "reports no usage. Use another agent"
        : measure === "usd" && agent.priced === false && "has no known price. Give it a price";
    if (fault)
      throw new EspalierError(
        "budget_unenforceable",
        `A budget in ${measure} cannot be held: the agent ${agent.id} ${fault}, or budget something else.`,
      );
  }
}

/** An agent that does not say what holds for it is on its honour in everything. */
const unconfined: Enforcement = {
  by: "nothing",
  enforced: [],
  advisory: ["writes", "credentials", "network", "secrets", "spawning", "budget"],
};

function commandEnforcement(backend: string | undefined, sandbox: SandboxSetting): Enforcement {
  if (!backend || !sandbox)
    return { by: "nothing", enforced: [], advisory: ["writes", "credentials", "network", "secrets"] };
  return {
    by: backend,
    enforced: ["writes", "credentials", ...(sandbox.network ? [] : ["network" as const]), "secrets"],
    advisory: [],
  };
}

/** Asks once per owner whether each agent and the sandbox can work here, and records what then holds for them. */
export class Preflight {
  /** Whether anything has run that could write outside its worktree. */
  anyUnconfined = false;
  private readonly agents = new Map<Agent, Promise<void>>();
  private readonly recorded = new Set<string>();
  private readonly examined = new Set<string>();
  private probing: Promise<string | undefined> | undefined;

  constructor(private readonly sandbox: SandboxSetting) {}

  /** Refuses a run whose known needs cannot be met. */
  async require(needs: Needs, { cwd, include }: { cwd: string; include?: readonly string[] }): Promise<void> {
    for (const [agent, measures] of needs.agents) requireMeasurable(agent, measures);
    if (needs.workspace && !(await findCheckout(cwd))) {
      const message = `${cwd} is not in a git repository, and this workflow works on one. Go to your project, or run "git init".`;
      throw new EspalierError("workspace_unavailable", message);
    }
    try {
      requireIncluded(cwd, include);
    } catch (cause) {
      throw new EspalierError("invalid_options", messageOf(cause), { cause });
    }
    if (needs.commands) await this.backend();
    await this.refuseCheckoutUses(needs.checks, cwd);
    try {
      await Promise.all([...needs.agents.keys()].map((agent) => this.preflight(agent)));
    } catch (cause) {
      throw new EspalierError("agent_unavailable", messageOf(cause), { cause });
    }
  }

  /** Before each call. */
  async call(agent: Agent, { measures, record }: { measures: Measure[]; record: Recorder }): Promise<void> {
    requireMeasurable(agent, measures);
    await this.preflight(agent);
    if (!this.recorded.has(agent.id))
      this.note(agent.id, agent.enforcement?.({ sandbox: this.sandbox }) ?? unconfined, record);
  }

  /** Before each command of the runtime's own. */
  async commands(record: Recorder): Promise<void> {
    const backend = await this.backend();
    if (!this.recorded.has("checks")) this.note("checks", commandEnforcement(backend, this.sandbox), record);
  }

  /** Before checks run in a worktree. Not all of them were foreseen, and a worktree tells where the state folder is. */
  async checks(commands: readonly string[], worktree: string): Promise<void> {
    await this.refuseCheckoutUses(
      commands.filter((command) => !this.examined.has(command)),
      worktree,
    );
    for (const command of commands) this.examined.add(command);
  }

  /** Checks can reach the checkout's code only where a worktree is at another path. */
  private async refuseCheckoutUses(commands: readonly string[], cwd: string): Promise<void> {
    if (commands.length === 0 || hasMounts(this.sandbox)) return;
    const uses = await findCheckoutUses({ cwd, commands });
    if (uses.length > 0) {
      const where = process.platform === "linux" ? "With sandbox: false" : "On this system";
      const message = `${where}, a run's files are at another path than the checkout, and the checks could give a wrong verdict on them:\n  ${someOf(uses)}`;
      throw new EspalierError("workspace_unavailable", message);
    }
  }

  private note(subject: string, enforcement: Enforcement, record: Recorder): void {
    this.recorded.add(subject);
    this.anyUnconfined ||= !enforcement.enforced.includes("writes");
    const withholds = subject === "checks" || enforcement.enforced.includes("secrets");
    const withheld = withholds ? withheldNames(process.env, this.sandbox ? this.sandbox.env : []) : undefined;
    // A failed write fails every later one, so it need not be awaited here.
    record({ type: "run.enforcement", subject, ...enforcement, withheld }).catch(() => {});
  }

  private preflight(agent: Agent): Promise<void> {
    const ask = async (): Promise<void> => {
      try {
        await agent.preflight?.({ sandbox: this.sandbox });
      } catch (cause) {
        throw new AgentError({
          kind: "fatal",
          code: "setup",
          message: `The agent ${agent.id} cannot run. ${messageOf(cause)}`,
          cause,
        });
      }
    };
    const asked = this.agents.get(agent) ?? ask();
    this.agents.set(agent, asked);
    return asked;
  }

  private backend(): Promise<string | undefined> {
    const probe = async (): Promise<string | undefined> => {
      const found = this.sandbox && (await probeSandbox());
      if (!found || found.ok) return found ? found.backend : undefined;
      const way = "To run commands unconfined instead, set sandbox: false in the config.";
      throw new EspalierError("sandbox_unavailable", `Commands cannot be sandboxed. ${found.problem} ${way}`);
    };
    this.probing ??= probe();
    return this.probing;
  }
}
