import { existsSync, mkdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Agent, AgentReply, AgentRequest, SandboxSetting } from "@espalier/tool-context";
import { requireBudget } from "../budget.js";
import { type Access, withAccess } from "../cli/access.js";
import { inheritEnvironment, secretNames } from "../cli/environment.js";
import { existing, type LoginFiles } from "../cli/place.js";
import { type Cli, query, type Scratch, streamEvents, withScratch } from "../cli/run.js";
import { modelEnforcement } from "../enforcement.js";
import { failure, verdicts } from "../failures.js";
import { firstString, parseJson } from "../json.js";
import { checkOptions, type Environment, environment, httpUrl, text } from "../options.js";
import { listPrice, type Price, priceSchema, usualRates } from "../price.js";
import { requireProgram } from "../programs.js";
import { leaseWorktree, requireSandbox, sandboxOf, type Worktree } from "../request.js";
import { openaiStrict } from "../schema/dialects.js";
import { promptOf, toWire, type WireSchema } from "../schema/wire.js";
import { CLI_RESULT_LENGTH, type ServedTools, withServedTools, withToolAccess } from "../tools/serve.js";
import { type CatalogueModel, readCatalogue, withoutEditing } from "./catalogue.js";
import {
  type Config,
  callConfig,
  customProvider,
  FOREIGN_VARIABLES,
  providerConfig,
  providerUrl,
  providerVariables,
  ROUTE_VARIABLES,
} from "./config.js";
import { denials } from "./denials.js";
import { CodexEvents } from "./events.js";
import { followSessionLog, readUserConfig, readUserVariables, userHomeOf, withLogin, writeConfig } from "./home.js";
import { runFirst } from "./startup.js";

export interface CodexOptions {
  /** A name that `codex debug models` lists, or a model of the provider. */
  model: string;
  /** How hard the model reasons, such as `medium` or `xhigh`. Default: the user's `model_reasoning_effort`. */
  effort?: string;
  /** Default: `codex`, on PATH. */
  command?: string;
  /** Added to this process's environment. Undefined unsets a variable. */
  env?: Environment;
  /** A server for the Responses API, with its `/v1`. It receives the key or login. Default: the user's provider. */
  baseURL?: string;
  /** Default: the list price, at a provider that the list knows. With neither, usage has no `usd`. */
  price?: Price;
}

const INSTALL_FIX = "Install Codex: npm install -g @openai/codex";
const LOGIN_FIX =
  'Run "codex login", or set CODEX_API_KEY. A login in the system keyring cannot be used: ' +
  'set cli_auth_credentials_store = "file" in Codex\'s config.toml and log in again.';
const MAX_PROMPT_CHARACTERS = 2 ** 20;

interface Codex extends Cli {
  userHome: string;
  provider: Config;
  effort: string | undefined;
  /** The part of `env` that the options and the user's provider name. */
  given: Environment;
}

/** Codex, as a child process for each call, in a private home that shares only the user's login. */
export function codex(options: CodexOptions): Agent {
  const shape = {
    model: text,
    effort: text.optional(),
    command: text.optional(),
    env: environment.optional(),
    baseURL: httpUrl.optional(),
    price: priceSchema.optional(),
  };
  checkOptions("codex", shape, options);
  const id = `codex:${options.model}`;
  let catalogue: CatalogueModel[] | undefined;
  const { model } = options;
  const priceNow = (): Price | undefined =>
    options.price ?? listPrice(model, { url: providerUrl(userSetUp(options).provider) });
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    get priced() {
      return readable(() => priceNow() !== undefined);
    },
    rates: () => usualRates(readable(priceNow)),
    credentials: () => readable(() => userSetUp(options).given) ?? options.env ?? {},
    enforcement: ({ sandbox }) => modelEnforcement("Codex's sandbox", sandbox),
    async preflight({ sandbox }) {
      await requireLogin(id, locateCodex(options));
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      const price = priceNow();
      requireBudget(request, { id, priced: price !== undefined, priceFix: 'Give it a "price".' });
      const cli = locateCodex(options, sandboxOf(request));
      if (request.edits === false) catalogue ??= withoutEditing(await readCatalogue(cli, request));
      const models = request.edits === false ? catalogue : undefined;
      return withServedTools(request, CLI_RESULT_LENGTH, (tools) => {
        const env = withToolAccess(cli.env, tools);
        return withScratch((scratch) =>
          withLogin({ home: scratch.config, userHome: cli.userHome }, () =>
            call(request, { id, model, price, cli: { ...cli, env }, scratch, models, tools }),
          ),
        );
      });
    },
  };
}

function userSetUp(options: Omit<CodexOptions, "model">, sandbox?: SandboxSetting): Omit<Codex, "command"> {
  const shell = inheritEnvironment({ drop: FOREIGN_VARIABLES, sandbox, overrides: options.env });
  const userHome = userHomeOf(shell);
  const user = readUserConfig(userHome);
  const needed = providerVariables(providerConfig(user, options.baseURL));
  const isNeeded = ([name]: [string, unknown]): boolean => needed.includes(name);
  // As in Codex itself, its .env outranks the shell.
  const fromFile = Object.entries(readUserVariables(userHome)).filter(
    (entry) => isNeeded(entry) || ROUTE_VARIABLES.test(entry[0]),
  );
  const given = {
    ...Object.fromEntries([...Object.entries(process.env).filter(isNeeded), ...fromFile]),
    ...options.env,
  };
  const env = inheritEnvironment({ drop: FOREIGN_VARIABLES, sandbox, overrides: given });
  // Codex ignores OPENAI_API_KEY. It stands in only for a missing login, so that a subscriber is never billed by key.
  if (env.OPENAI_API_KEY && !existsSync(join(userHome, "auth.json"))) env.CODEX_API_KEY ||= env.OPENAI_API_KEY;
  // OPENAI_BASE_URL goes with a key. A subscription's tokens are never sent there.
  const urlOfKey = (env.CODEX_API_KEY && !user.model_provider && env.OPENAI_BASE_URL) || undefined;
  const effort = options.effort ?? (firstString(user.model_reasoning_effort) || undefined);
  return { env, given, userHome, effort, provider: providerConfig(user, options.baseURL ?? urlOfKey) };
}

/** A config that cannot be read is the preflight's to report. */
function readable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function locateCodex(options: Omit<CodexOptions, "model">, sandbox?: SandboxSetting): Codex {
  const setUp = userSetUp(options, sandbox);
  return { ...setUp, command: requireProgram(options.command ?? "codex", { env: setUp.env, fix: INSTALL_FIX }) };
}

async function requireLogin(agent: string, { command, env, userHome, provider }: Codex): Promise<void> {
  const version = await query({ command, env }, ["--version"]);
  if (version.exitCode !== 0) {
    throw failure(verdicts.setup, { agent, detail: `it does not start. ${INSTALL_FIX}\n${version.output}` });
  }
  const custom = customProvider(provider);
  if (typeof custom?.env_key === "string" && !env[custom.env_key]) {
    throw failure(verdicts.auth, { agent, detail: `its provider needs a key. Set ${custom.env_key}.` });
  }
  if ((custom && !custom.requires_openai_auth) || env.CODEX_API_KEY || env.CODEX_ACCESS_TOKEN) return;
  const status = await withScratch(({ config: home }) =>
    withLogin({ home, userHome }, () => query({ command, env: { ...env, CODEX_HOME: home } }, ["login", "status"])),
  );
  if (status.exitCode === 0) return;
  throw failure(verdicts.auth, { agent, detail: "it is not logged in.", loginFix: LOGIN_FIX });
}

interface Call {
  id: string;
  model: string;
  price: Price | undefined;
  cli: Codex;
  scratch: Scratch;
  /** Replaces Codex's own catalogue. */
  models: CatalogueModel[] | undefined;
  tools: ServedTools | undefined;
}

interface Conversation extends Call {
  wire: WireSchema | undefined;
  stdin: string;
  worktree: Worktree;
  access: Access | undefined;
}

/** Codex's installer keeps the program in its home, and the sandbox starts each command through that program. */
const installedIn = ({ userHome }: Codex): string[] => existing([join(userHome, "packages")]);

/**
 * Codex hides this folder from its commands under every mount that leads to it, and fails at one in a hidden folder, as
 * an overlay of /tmp has. The host's own folder has no such mount.
 */
function daemonFolder(): string[] {
  if (process.platform !== "linux") return [];
  const folder = `/tmp/codex-daemon-${process.getuid?.()}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return [folder];
}

function loginFiles({ userHome, provider }: Codex): LoginFiles {
  const custom = customProvider(provider);
  const helpers = [custom?.auth, custom?.aws, provider.model_provider === "amazon-bedrock" && "aws"].filter(Boolean);
  return {
    kept: [userHome, ...daemonFolder()],
    token: join(userHome, "auth.json"),
    inHome: {},
    helpers: helpers.map((helper) => JSON.stringify(helper)),
  };
}

async function configure(request: AgentRequest, conversation: Conversation): Promise<void> {
  const { cli, scratch, models, tools, worktree, access } = conversation;
  const folder = join(scratch.temp, ".startup");
  const startup = access?.openPorts ? await runFirst(access.openPorts, { folder, env: cli.env }) : undefined;
  const { hidden = [], revealed = [], objects } = access ?? {};
  const denied = denials({ hidden, revealed: [...revealed.filter((path) => path !== objects), ...installedIn(cli)] });
  const partlyDenied = hidden.filter((path) => !denied.includes(path));
  const config = callConfig({
    prompt: request.prompt,
    worktree: access?.place.view ?? worktree,
    access: access && {
      ...access,
      hidden: denied,
      variables: { ...access.variables, ...startup?.variables },
    },
    readOnly: [...partlyDenied, ...(startup ? [folder] : [])],
    secretNames: secretNames(cli.env, sandboxOf(request), providerVariables(cli.provider)),
    instructions: startup?.instructions,
    toolsUrl: tools?.url,
    platform: process.platform,
  });
  const catalogueFile = join(scratch.config, "models.json");
  if (models) await writeFile(catalogueFile, JSON.stringify({ models }));
  await writeConfig(scratch.config, {
    ...config,
    ...cli.provider,
    ...(cli.effort && { model_reasoning_effort: cli.effort }),
    ...(models && { model_catalog_json: catalogueFile }),
  });
}

async function call(request: AgentRequest, options: Call): Promise<AgentReply> {
  const { id, cli, scratch } = options;
  const wire = toWire(request.schema, openaiStrict);
  const stdin = promptOf(request, wire);
  if (stdin.length > MAX_PROMPT_CHARACTERS && [...stdin].length > MAX_PROMPT_CHARACTERS) {
    throw failure(verdicts.promptTooLong, {
      agent: id,
      detail: "the prompt is over its limit of 1,048,576 characters.",
    });
  }
  const worktree = await leaseWorktree(request);
  const place = { name: "codex", cli, login: loginFiles(cli), scratch, worktree };
  const terms = { ...place, sandbox: sandboxOf(request), alwaysProxied: false };
  return withAccess(terms, (access) => converse(request, { ...options, wire, stdin, worktree, access }));
}

async function converse(request: AgentRequest, conversation: Conversation): Promise<AgentReply> {
  const { id, model, price, cli, scratch, wire, stdin, worktree, access } = conversation;
  await configure(request, conversation);
  const schemaFile = join(scratch.config, "schema.json");
  if (wire) await writeFile(schemaFile, JSON.stringify(wire.schema));
  const args = [
    ...["exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules", `--model=${model}`],
    ...(wire ? ["--output-schema", schemaFile] : []),
    "-",
  ];

  const events = new CodexEvents({ newLogEntries: followSessionLog(scratch.config), budget: request.budget, price });
  const env = { ...cli.env, CODEX_HOME: scratch.config };
  const exit = await streamEvents(request, events, {
    agent: id,
    command: cli.command,
    args,
    env,
    cwd: worktree.dir,
    place: access?.place,
    stdin,
  });
  const [ending, usage] = [events.ending(exit, new Date()), events.usage()];
  if ("verdict" in ending) {
    throw failure(ending.verdict, { agent: id, detail: ending.detail, loginFix: LOGIN_FIX, usage });
  }
  return { ...ending, output: ending.stopped ? undefined : wire?.unwrap(parseJson(ending.text ?? "")), usage };
}
