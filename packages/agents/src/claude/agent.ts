import { existsSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Agent, AgentReply, AgentRequest, SandboxSetting } from "@espalier/tool-context";
import { isWithin, type ProcessResult } from "@espalier/workspace";
import { requireBudget } from "../budget.js";
import { type Access, withAccess } from "../cli/access.js";
import { homeOf, inheritEnvironment, secretNames } from "../cli/environment.js";
import { type Cli, FIRST_LINE, query, type Scratch, streamEvents, withScratch } from "../cli/run.js";
import { assignments, isShellName } from "../cli/shell.js";
import { modelEnforcement } from "../enforcement.js";
import { failure, verdicts } from "../failures.js";
import { isRecord, parseJson } from "../json.js";
import { checkOptions, claudeEffort, type Environment, environment, text } from "../options.js";
import { usualRates } from "../price.js";
import { requireProgram } from "../programs.js";
import { leaseWorktree, requireSandbox, sandboxOf, type Worktree } from "../request.js";
import { promptOf, toWire, type WireSchema } from "../schema/wire.js";
import { CLI_RESULT_LENGTH, type ServedTools, withServedTools, withToolAccess } from "../tools/serve.js";
import { openChannel } from "./channel.js";
import { ClaudeEvents, PRICE_FIX } from "./events.js";
import {
  claudeArguments,
  claudeDialect,
  claudeSettings,
  DEFAULT_VARIABLES,
  FIXED_VARIABLES,
  FOREIGN_VARIABLES,
  hasListPrice,
  isolationArguments,
  type Login,
  likelyPrice,
  loginSettings,
  loginVariables,
  modelBehind,
} from "./invocation.js";
import { loginFiles } from "./login-files.js";
import { socketFilterWorks } from "./socket-filter.js";
import { hasStrayKey } from "./stray-key.js";

export interface ClaudeCodeOptions {
  /** An alias such as `opus` or `sonnet`, or a model's full name. */
  model: string;
  /** How hard the model reasons. Default: the user's own setting in Claude Code. */
  effort?: "low" | "medium" | "high" | "xhigh" | "max";
  /** Default: `claude`, on PATH. */
  command?: string;
  /** Outranks this process's environment and the user's `settings.json`. Undefined unsets a variable. */
  env?: Environment;
}

const INSTALL_FIX = "Install Claude Code: npm install -g @anthropic-ai/claude-code";
const LOGIN_FIX = 'Run "claude auth login". To pay by key, run "claude auth logout" and set ANTHROPIC_API_KEY.';
/** As `claude auth status` names them. */
const SUBSCRIPTIONS = ["claude.ai", "oauth_token"];
const MAX_PROMPT_BYTES = 10 * 2 ** 20;

interface Claude extends Cli {
  helpers: Login["helpers"];
  model: Login["model"];
  /** Where it confines commands with that program. */
  bwrap: string | undefined;
}

/** Claude Code, as a child process for each call. */
export function claudeCode(options: ClaudeCodeOptions): Agent {
  checkOptions(
    "claudeCode",
    { model: text, effort: claudeEffort.optional(), command: text.optional(), env: environment.optional() },
    options,
  );
  const login = userLogin(options);
  const env = inheritEnvironment({ overrides: { ...login.env, ...options.env } });
  // Two aliases of one model must not count as independent.
  const id = `claude-code:${modelBehind(options.model, { ...login, env })}`;
  const priced = hasListPrice(options.model);
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    priced,
    rates: () => usualRates(likelyPrice(modelBehind(options.model, { ...login, env }))),
    credentials: () => ({ ...userLogin(options).env, ...options.env }),
    enforcement: ({ sandbox }) => modelEnforcement("Claude Code's sandbox", sandbox),
    async preflight({ sandbox }) {
      const claude = await locate(options, sandbox);
      await requireLogin(id, claude);
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      requireBudget(request, { id, priced, priceFix: PRICE_FIX });
      const claude = await locate(options, sandboxOf(request), request);
      return withServedTools(request, CLI_RESULT_LENGTH, (tools) => {
        const env = withToolAccess(claude.env, tools);
        return withScratch((scratch) =>
          call(request, { id, model: options.model, claude: { ...claude, env }, scratch, tools }),
        );
      });
    },
  };
}

function userLogin(options: ClaudeCodeOptions): Login {
  const env = inheritEnvironment({ overrides: options.env });
  const file = join(env.CLAUDE_CONFIG_DIR || join(homeOf(env), ".claude"), "settings.json");
  try {
    return loginSettings(parseJson(readFileSync(file, "utf8").replace(/^\uFEFF/, "")));
  } catch {
    return loginSettings({});
  }
}

async function locate(options: ClaudeCodeOptions, sandbox: SandboxSetting, request?: AgentRequest): Promise<Claude> {
  const login = userLogin(options);
  // As in Claude Code itself, the user's settings outrank the shell's variables.
  const overrides = {
    ...loginVariables(login),
    ...options.env,
    ...(options.effort && { CLAUDE_CODE_EFFORT_LEVEL: options.effort }),
  };
  const base = inheritEnvironment({ drop: FOREIGN_VARIABLES, sandbox, overrides });
  const command = requireProgram(options.command ?? "claude", { env: base, fix: INSTALL_FIX });
  const needed = sandbox !== false && process.platform === "linux" ? ["bwrap", "socat"] : [];
  const fix = "Claude Code's sandbox needs it: sudo apt-get install bubblewrap socat";
  const [bwrap] = needed.map((program) => requireProgram(program, { env: base, fix }));
  const claude: Claude = { ...login, command, bwrap, env: { ...DEFAULT_VARIABLES, ...base, ...FIXED_VARIABLES } };
  if (!hasStrayKey(base, overrides)) return claude;
  const { ANTHROPIC_API_KEY: _, ...env } = claude.env;
  const { authMethod } = Object(parseJson((await loginStatus({ ...claude, env }, request)).stdout));
  return SUBSCRIPTIONS.includes(authMethod) ? { ...claude, env } : claude;
}

const loginStatus = ({ helpers, command, env }: Claude, request?: AgentRequest): Promise<ProcessResult> =>
  query({ command, env }, [...isolationArguments(JSON.stringify(helpers)), "auth", "status"], request);

async function requireLogin(agent: string, claude: Claude): Promise<void> {
  const { stdout, output } = await loginStatus(claude);
  const status = parseJson(stdout);
  if (!isRecord(status))
    throw failure(verdicts.setup, { agent, detail: `it does not start. ${INSTALL_FIX}\n${output}` });
  if (!status.loggedIn) throw failure(verdicts.auth, { agent, detail: "it is not logged in.", loginFix: LOGIN_FIX });
}

/** Writes the call's settings, and gives the file with the environment that goes with it. */
async function configure(
  { env, helpers, model }: Claude,
  { sandbox, scratch, access }: { sandbox: SandboxSetting; scratch: Scratch; access: Access | undefined },
): Promise<{ settingsFile: string; env: Environment }> {
  const secrets = secretNames(env, sandbox).filter(isShellName);
  const isOpen = (path: string): boolean => access?.writable.some((folder) => isWithin(folder, path)) ?? false;
  const settings = claudeSettings({
    access,
    readOnly: [join(homeOf(env), ".npm/_logs"), "/tmp/claude"].filter((path) => existsSync(path) && !isOpen(path)),
    temp: scratch.temp,
    secretNames: secrets,
    platform: process.platform,
  });
  const [settingsFile, prelude] = [join(scratch.config, "settings.json"), join(scratch.config, "prelude.sh")];
  await writeFile(settingsFile, JSON.stringify({ ...helpers, ...model, ...settings }));
  // Claude Code adapts these two for its commands. The others name files that commands can write, so it must not have them.
  const { TMPDIR = scratch.temp, JAVA_TOOL_OPTIONS = env.JAVA_TOOL_OPTIONS, ...variables } = access?.variables ?? {};
  // Without the sandbox, only a script that runs before each command can take the keys away.
  const lines = assignments(access ? variables : Object.fromEntries(secrets.map((name) => [name, undefined])));
  await writeFile(prelude, [...lines, access?.openPorts ?? ":"].join("\n"));
  const confined = access && { TMPDIR, JAVA_TOOL_OPTIONS, CLAUDE_CODE_TMPDIR: scratch.temp };
  return { settingsFile, env: { ...env, ...confined, CLAUDE_ENV_FILE: prelude } };
}

interface Call {
  id: string;
  model: string;
  claude: Claude;
  scratch: Scratch;
  tools: ServedTools | undefined;
}

async function call(request: AgentRequest, options: Call): Promise<AgentReply> {
  const { id, claude, scratch } = options;
  const wire = toWire(request.schema, claudeDialect);
  const prompt = FIRST_LINE + promptOf(request, wire);
  if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES) {
    throw failure(verdicts.promptTooLong, { agent: id, detail: "the prompt is over its limit of 10 MB." });
  }
  const worktree = await leaseWorktree(request);
  const { bwrap } = claude;
  const terms = {
    ...{ name: "claude", cli: claude, login: loginFiles(claude), scratch, worktree },
    sandbox: sandboxOf(request),
    alwaysProxied: true,
    needsUnixSockets: async () => bwrap !== undefined && !(await socketFilterWorks(bwrap)),
  };
  return withAccess(terms, (access) => converse(request, { ...options, wire, prompt, worktree, access }));
}

interface Conversation extends Call {
  wire: WireSchema | undefined;
  prompt: string;
  worktree: Worktree;
  access: Access | undefined;
}

async function converse(request: AgentRequest, conversation: Conversation): Promise<AgentReply> {
  const { id, model, claude, scratch, tools, wire, prompt, worktree, access } = conversation;
  const { settingsFile, env } = await configure(claude, { sandbox: sandboxOf(request), scratch, access });
  const args = claudeArguments({
    model,
    edits: request.edits ?? true,
    worktree: access?.place.view ?? worktree,
    settingsFile,
    schema: wire?.schema,
    tools,
    usd: request.budget?.usd,
  });

  const { stdin, ...channel } = openChannel(prompt);
  const events = new ClaudeEvents({
    channel,
    tools: tools?.names ?? [],
    budget: request.budget,
    priced: hasListPrice(model),
  });
  const exit = await streamEvents(request, events, {
    agent: id,
    command: claude.command,
    args,
    env,
    cwd: worktree.dir,
    place: access?.place,
    stdin,
  });
  const [ending, usage] = [events.ending(exit, Date.now()), events.usage()];
  if ("verdict" in ending) {
    throw failure(ending.verdict, { agent: id, detail: ending.detail, loginFix: LOGIN_FIX, usage });
  }
  return { ...ending, output: wire?.unwrap(ending.output), usage };
}
