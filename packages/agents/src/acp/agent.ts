import { join } from "node:path";
import type { Agent, AgentReply, AgentRequest } from "@espalier/tool-context";
import { viewOf, withoutSecrets } from "@espalier/workspace";
import { z } from "zod";
import { requireBudget } from "../budget.js";
import { namedVariables } from "../cli/environment.js";
import {
  locateProgram,
  type ProgramOptions,
  programAccess,
  programName,
  programShape,
  requireNetworkChoice,
} from "../cli/program.js";
import { commandEnforcement } from "../enforcement.js";
import { checkOptions, text } from "../options.js";
import { type Price, priceSchema, usualRates } from "../price.js";
import { leaseWorktree, requireSandbox, sandboxOf } from "../request.js";
import { CLI_RESULT_LENGTH, type ServedTools, withServedTools, withToolAccess } from "../tools/serve.js";
import { ReportedMeter } from "./reported-meter.js";
import { refuseRepositoryConfig } from "./repository-config.js";
import { takeTurn } from "./turn.js";

export interface AcpAgentOptions extends ProgramOptions {
  /** Added to this process's environment. The agent gets a key or a token only if it is named here. */
  env?: ProgramOptions["env"];
  /** One of the models that the agent offers through the protocol. Default: its own setting. */
  model?: string;
  /** One of the levels of reasoning that the agent offers through the protocol. Default: its own setting. */
  effort?: string;
  /** Without it, usage has `usd` only if the agent reports a cost, and a budget in USD is refused. */
  price?: Price;
  /** Runs it even in a repository that has agent settings of its own, which it may then obey. Default: false. */
  trustRepository?: boolean;
}

const shape = {
  ...programShape,
  model: text.optional(),
  effort: text.optional(),
  price: priceSchema.optional(),
  trustRepository: z.boolean().optional(),
};

const LOGIN_FIX =
  'Log in with the agent\'s own command and name its login folder in "writable", or give its key in "env".';
const EDITING = ["edit", "delete", "move"];

/** The tools that an agent may run when it asks. It need not ask, so the sandbox is what holds. */
function permits(request: AgentRequest, kind: string | undefined): boolean {
  const sandbox = sandboxOf(request);
  if (kind === "fetch") return !sandbox || sandbox.network;
  return request.edits !== false || !EDITING.includes(kind ?? "");
}

async function call(
  request: AgentRequest,
  { id, options, tools }: { id: string; options: AcpAgentOptions; tools: ServedTools | undefined },
): Promise<AgentReply> {
  const { args = [], model, effort, price } = options;
  const { command, env: whole, writable } = locateProgram(options);
  const sandbox = sandboxOf(request);
  const named = [...Object.keys(options.env ?? {}), ...namedVariables(sandbox)];
  const env = withoutSecrets(withToolAccess(whole, tools), named);
  const worktree = await leaseWorktree(request);
  if (!options.trustRepository) refuseRepositoryConfig(id, worktree);
  const view = sandbox ? await viewOf(worktree.dir, env) : worktree;
  // A task can change a file of the project for the tasks after it, but not an installed package.
  const isInCheckout = (word: string): boolean => word.includes(`${view.root}/`) && !word.includes("/node_modules/");
  const checkout = view.root !== worktree.root && [command, ...args].some(isInCheckout);
  const confinement = sandbox && {
    ...programAccess(options, { sandbox, tools }),
    ...{ writable: [worktree.root, ...writable], env: named, agent: true },
    ...(checkout && { checkout, hidden: [join(view.root, ".env")] }),
  };
  const cwd = checkout ? worktree.dir : view.dir;
  return takeTurn(request, {
    launch: { agent: id, command, args, env, cwd: worktree.dir, confinement: confinement || undefined },
    session: { cwd, tools, model, effort, permits: (kind) => permits(request, kind) },
    meter: new ReportedMeter({ budget: request.budget, price }),
    loginFix: LOGIN_FIX,
    progressOf: ({ sessionUpdate, title }) => (sessionUpdate === "tool_call" ? title : undefined),
  });
}

/** Any program that speaks the Agent Client Protocol. It runs whole inside Espalier's sandbox, once for each call. */
export function acpAgent(options: AcpAgentOptions): Agent {
  checkOptions("acpAgent", shape, options);
  const id = options.id ?? ["acp", programName(options), options.model].filter(Boolean).join(":");
  const priced = options.price !== undefined;
  const self = { id, factory: "acpAgent" };
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    priced,
    rates: () => usualRates(options.price),
    credentials: () => options.env ?? {},
    enforcement: ({ sandbox }) => commandEnforcement(sandbox, options),
    async preflight({ sandbox }) {
      locateProgram(options);
      requireNetworkChoice(self, options, sandbox);
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      requireBudget(request, { id, priced, priceFix: 'Give it a "price".' });
      requireNetworkChoice(self, options, sandboxOf(request));
      return withServedTools(request, CLI_RESULT_LENGTH, (tools) => call(request, { id, options, tools }));
    },
  };
}
