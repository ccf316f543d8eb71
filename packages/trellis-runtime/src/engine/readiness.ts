import { type Agent, AgentError, type SandboxSetting } from "@espalier/tool-context";
import { findCheckout, probeSandbox } from "@espalier/workspace";
import { EspalierError, messageOf } from "../errors.js";

/** What a workflow needs, as far as that can be told before it runs. */
export interface Needs {
  agents: Set<Agent>;
  workspace: boolean;
  /** Whether the runtime itself will run commands. */
  checks: boolean;
}

/** Asks once per run whether each agent and the sandbox can work on this machine. */
export class Readiness {
  private readonly agents = new Map<Agent, Promise<void>>();
  private probing: Promise<void> | undefined;

  constructor(private readonly setting: SandboxSetting) {}

  agent(agent: Agent): Promise<void> {
    const asked = this.agents.get(agent) ?? this.preflight(agent);
    this.agents.set(agent, asked);
    return asked;
  }

  sandbox(): Promise<void> {
    this.probing ??= this.probe();
    return this.probing;
  }

  /** Refuses a run whose known needs cannot be met. */
  async require(needs: Needs, cwd: string): Promise<void> {
    if (needs.workspace && !(await findCheckout(cwd))) {
      const message = `${cwd} is not in a git repository, and this workflow works on one. Go to your project, or run "git init".`;
      throw new EspalierError("workspace_unavailable", message);
    }
    if (needs.checks) await this.sandbox();
    try {
      await Promise.all([...needs.agents].map((agent) => this.agent(agent)));
    } catch (cause) {
      throw new EspalierError("agent_unavailable", messageOf(cause), { cause });
    }
  }

  private async preflight(agent: Agent): Promise<void> {
    try {
      await agent.preflight?.({ sandbox: this.setting });
    } catch (cause) {
      const message = `The agent ${agent.id} cannot run. ${messageOf(cause)}`;
      throw new AgentError({ kind: "fatal", code: "setup", message, cause });
    }
  }

  private async probe(): Promise<void> {
    const probe = this.setting && (await probeSandbox());
    if (!probe || probe.ok) return;
    const way = "To run commands unconfined instead, set sandbox: false in the config.";
    throw new EspalierError("sandbox_unavailable", `Checks cannot be sandboxed. ${probe.problem} ${way}`);
  }
}
