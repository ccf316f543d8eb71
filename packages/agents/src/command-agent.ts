import { basename } from "node:path";
import type { Agent, AgentReply, AgentRequest, CallBudget } from "@espalier/tool-context";
import { type ProcessResult, runConfined } from "@espalier/workspace";
import { isLimit } from "./budget.js";
import {
  locateProgram,
  type ProgramOptions,
  programAccess,
  programName,
  programShape,
  requireNetworkChoice,
} from "./cli/program.js";
import { commandEnforcement } from "./enforcement.js";
import { failure, fromProcessError, MAX_REPLY_LENGTH, type Verdict, verdicts } from "./failures.js";
import { checkOptions, type Environment } from "./options.js";
import { leaseWorktree, reportProgress, requireSandbox, sandboxOf } from "./request.js";
import { promptWithSchema } from "./schema/wire.js";
import { type ServedTools, TOKEN_VARIABLE, withServedTools, withToolAccess } from "./tools/serve.js";

export type CommandAgentOptions = ProgramOptions;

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
  const { command, env, writable } = locateProgram(options);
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
      ...programAccess(options, { sandbox, tools }),
      credentials: true,
    },
  }).catch((error: unknown) => Promise.reject(fromProcessError(error, { agent: id })));
}

/** Any program: the prompt and its schema go to standard input, and standard output is the reply. */
export function commandAgent(options: CommandAgentOptions): Agent {
  checkOptions("commandAgent", programShape, options);
  const id = options.id ?? `command:${programName(options)}`;
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    credentials: () => options.env ?? {},
    priced: false,
    metered: false,
    enforcement: ({ sandbox }) => commandEnforcement(sandbox, options),
    async preflight({ sandbox }) {
      locateProgram(options);
      requireNetworkChoice({ id, factory: "commandAgent" }, options, sandbox);
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      requireNetworkChoice({ id, factory: "commandAgent" }, options, sandboxOf(request));
      const result = await withServedTools(request, MAX_REPLY_LENGTH, (tools) => run(request, { id, options, tools }));
      request.signal.throwIfAborted();
      return toReply(id, result);
    },
  };
}
