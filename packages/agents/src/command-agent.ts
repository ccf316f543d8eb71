import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { Agent, AgentReply, AgentRequest, CallBudget, SandboxSetting } from "@espalier/tool-context";
import { type ProcessResult, runConfined } from "@espalier/workspace";
import { z } from "zod";
import { isLimit } from "./budget.js";
import { homeOf, inheritEnvironment } from "./cli/environment.js";
import { commandEnforcement } from "./enforcement.js";
import { failure, fromProcessError, MAX_REPLY_LENGTH, setupError, type Verdict, verdicts } from "./failures.js";
import { checkOptions, type Environment, environment, text } from "./options.js";
import { requireProgram } from "./programs.js";
import { leaseWorktree, reportProgress, requireSandbox, sandboxOf } from "./request.js";
import { promptWithSchema } from "./schema/wire.js";
import { type ServedTools, TOKEN_VARIABLE, withServedTools, withToolAccess } from "./tools/serve.js";

export interface CommandAgentOptions {
  /** A program on PATH, or a path from this process's folder. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** Default: the program's name, with a hash of the arguments. */
  id?: string;
  /** Added to this process's environment. Undefined unsets a variable. */
  env?: Environment;
  /** What it may write to besides the worktree, such as its login folder. Absolute, or starting with `~/`. */
  writable?: readonly string[];
  /**
   * With false it is held to the sandbox's network, so only the named ports and the task's tools answer. With true it has
   * the whole network. Default: true, but it must be given when the sandbox names ports.
   */
  network?: boolean;
}

const shape = {
  command: text,
  args: z.array(z.string()).optional(),
  id: text.optional(),
  env: environment.optional(),
  writable: z.array(z.string().regex(/^~?\//, "must be absolute or start with ~/")).optional(),
  network: z.boolean().optional(),
};

/** EX_TEMPFAIL, EX_NOPERM and EX_CONFIG of sysexits.h, the shell's codes for a missing program, and a signal. */
const EXITS = new Map<number | null, Verdict>([
  [75, { kind: "transient", code: "command_failed" }],
  [77, verdicts.auth],
  [78, verdicts.setup],
  [126, verdicts.setup],
  [127, verdicts.setup],
  [137, verdicts.crash],
  [143, verdicts.crash],
  [null, verdicts.crash],
]);

function toReply(agent: string, { exitCode, stdout, stderr }: ProcessResult): AgentReply {
  if (exitCode !== 0) {
    const detail = `${stderr || stdout}\n(${exitCode === null ? "killed" : `exit code ${exitCode}`})`;
    throw failure(EXITS.get(exitCode) ?? { kind: "fatal", code: "command_failed" }, { agent, detail });
  }
  if (!stdout.trim()) throw failure(verdicts.emptyReply, { agent, detail: `it printed no answer.\n${stderr}` });
  return { text: stdout };
}

function defaultId({ command, args = [] }: CommandAgentOptions): string {
  const hash = createHash("sha256").update(JSON.stringify(args)).digest("hex").slice(0, 8);
  return `command:${basename(command)}${args.length > 0 ? `:${hash}` : ""}`;
}

function locate(options: CommandAgentOptions): { command: string; env: Environment; writable: string[] } {
  const env = inheritEnvironment({ overrides: options.env });
  const command = requireProgram(options.command, { env, fix: "Install it, or correct the agent's command." });
  const writable = (options.writable ?? []).map((path) => (path[0] === "~" ? join(homeOf(env), path.slice(1)) : path));
  const missing = writable.find((path) => !existsSync(path));
  if (missing) throw setupError(`${missing} does not exist. Create it, or take it out of the agent's "writable".`);
  return { command, env, writable };
}

/** Naming ports promises that no other answers, which cannot hold for a program that has the whole network. */
function requireNetworkChoice(id: string, { network }: CommandAgentOptions, sandbox: SandboxSetting): void {
  if (network !== undefined || !sandbox || sandbox.network || !sandbox.ports?.length) return;
  throw setupError(
    `The sandbox allows only the ports ${sandbox.ports.join(", ")}, but ${id} would have the whole network. Give ` +
      'commandAgent "network: false" to hold it to those ports, or "network: true" if it needs the network for its model.',
  );
}

const URL_VARIABLE = "ESPALIER_MCP_URL";

const toolsLine = ({ names }: ServedTools): string =>
  `This task has tools (${names.join(", ")}) on an MCP server. Its streamable HTTP address is in the environment ` +
  `variable ${URL_VARIABLE}, and its bearer token in ${TOKEN_VARIABLE}.`;

/** Each variable is set or unset, so that a run inside another's task does not pass on that task's. */
function callEnvironment(
  env: Environment,
  { tools, budget }: { tools: ServedTools | undefined; budget: CallBudget | undefined },
): Environment {
  const variables = {
    ESPALIER_BUDGET_TOKENS: isLimit(budget?.tokens) ? `${Math.floor(budget.tokens)}` : undefined,
    ESPALIER_BUDGET_USD: isLimit(budget?.usd) ? `${budget.usd}` : undefined,
    [URL_VARIABLE]: tools?.url,
    [TOKEN_VARIABLE]: undefined,
  };
  return withToolAccess({ ...env, ...variables }, tools);
}

async function run(
  request: AgentRequest,
  { id, options, tools }: { id: string; options: CommandAgentOptions; tools: ServedTools | undefined },
): Promise<ProcessResult> {
  const { command, env, writable } = locate(options);
  const stdin = promptWithSchema(tools ? `${request.prompt}\n\n${toolsLine(tools)}` : request.prompt, request.schema);
  const { root, dir } = await leaseWorktree(request);
  const sandbox = sandboxOf(request);
  reportProgress(request, `running ${basename(command)}`);
  return runConfined({
    command,
    args: options.args,
    env: callEnvironment(env, { tools, budget: request.budget }),
    stdin,
    cwd: dir,
    signal: request.signal,
    tag: request.processTag,
    keepBytes: MAX_REPLY_LENGTH,
    maxBytes: MAX_REPLY_LENGTH,
    confinement: sandbox && {
      writable: [root, ...writable],
      network: sandbox.network || options.network !== false,
      ports: [...(sandbox.ports ?? []), ...(tools ? [Number(new URL(tools.url).port)] : [])],
      credentials: true,
    },
  }).catch((error: unknown) => Promise.reject(fromProcessError(error, { agent: id })));
}

/** Any program: the prompt and its schema go to standard input, and standard output is the reply. */
export function commandAgent(options: CommandAgentOptions): Agent {
  checkOptions("commandAgent", shape, options);
  const id = options.id ?? defaultId(options);
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    credentials: () => options.env ?? {},
    priced: false,
    metered: false,
    enforcement: ({ sandbox }) => commandEnforcement(sandbox),
    async preflight({ sandbox }) {
      locate(options);
      requireNetworkChoice(id, options, sandbox);
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      requireNetworkChoice(id, options, sandboxOf(request));
      const result = await withServedTools(request, MAX_REPLY_LENGTH, (tools) => run(request, { id, options, tools }));
      request.signal.throwIfAborted();
      return toReply(id, result);
    },
  };
}
