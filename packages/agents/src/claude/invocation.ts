import { join } from "node:path";
import { z } from "zod";
import { isLimit } from "../budget.js";
import type { Access } from "../cli/access.js";
import { isRecord, lenient } from "../json.js";
import { claudeEffort, type Environment } from "../options.js";
import { anthropicModels, listPrice, type Price } from "../price.js";
import type { Worktree } from "../request.js";
import { type Dialect, plainTool } from "../schema/dialects.js";
import type { JsonSchema } from "../schema/json-schema.js";
import { SERVER_NAME, type ServedTools, TOKEN_VARIABLE, TOOL_TIMEOUT_MS } from "../tools/serve.js";

/** Claude Code has prices for its aliases and for Anthropic's models, under any cloud's spelling. */
export const hasListPrice = (model: string): boolean =>
  /^(opus|sonnet|haiku|fable|opusplan|best|default)(\[\w+\])?$|(^|[./])claude-/.test(model);

/** Claude Code decides which model an alias stands for. This takes it to be the latest of its family. */
export function likelyPrice(model: string): Price | undefined {
  const latest = Object.values(anthropicModels).find((name) => name.split("-")[1] === model.replace(/\[\w+\]$/, ""));
  return listPrice(latest ?? model, { provider: "anthropic" });
}

/** The schema travels as one argument, and Linux allows an argument 128 KiB. */
export const claudeDialect: Dialect = (schema) => {
  const converted = plainTool(schema);
  return converted && Buffer.byteLength(JSON.stringify(converted)) < 120_000 ? converted : undefined;
};

/** What follows `CLAUDE_CODE_` in the variables that say how to reach the provider, and what to ask of its model. */
const PROVIDER_SWITCHES = String.raw`OAUTH_|USE_|SKIP_\w+_AUTH$|CLIENT_|CERT_|DISABLE_|HTTPS?_PROXY$|PROXY_|ENABLE_PROXY_AUTH_HELPER$|API_KEY_HELPER_|(MAX_(OUTPUT|CONTEXT)_TOKENS|EFFORT_LEVEL|ALWAYS_ENABLE_EFFORT|EXTRA_BODY|ATTRIBUTION_HEADER)$`;

/** The switches of an enclosing Claude Code session or of the user's own set-up, but not those of the login. */
export const FOREIGN_VARIABLES = new RegExp(`^CLAUDE(?!_CONFIG_DIR$|_SECURESTORAGE_|_CODE_(${PROVIDER_SWITCHES}))`);

/** Six retries ride out about half a minute of failures. The `env` option can change them. */
export const DEFAULT_VARIABLES = { CLAUDE_CODE_MAX_RETRIES: "6" };

export const FIXED_VARIABLES = {
  CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
  CLAUDE_CODE_DISABLE_CLAUDE_MDS: "1",
  // The agent's id names its model, and the independence of a review rests on that.
  CLAUDE_CODE_NO_MODEL_FALLBACK: "1",
  DISABLE_AUTOUPDATER: "1",
};

const LOGIN_HELPERS = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "proxyAuthHelper"];
const LOGIN_VARIABLES = new RegExp(
  [
    `^(ANTHROPIC_|AWS_|AZURE_|GOOGLE_|GCLOUD_|CLOUD_ML_|VERTEX_|DISABLE_PROMPT_CACHING|CLAUDE_CODE_(${PROVIDER_SWITCHES}))`,
    "^((HTTPS?|NO)_PROXY|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS|MAX_THINKING_TOKENS)$",
    "^DISABLE_(TELEMETRY|ERROR_REPORTING)$",
  ].join("|"),
);

/** One that is invalid is left out, since Claude Code would ignore the whole of the call's settings. */
const modelSettings = z.object({
  modelOverrides: lenient(z.record(z.string(), z.string())),
  effortLevel: lenient(claudeEffort.exclude(["max"])),
  alwaysThinkingEnabled: lenient(z.boolean()),
});

export interface Login {
  helpers: Record<string, string>;
  model: Partial<z.infer<typeof modelSettings>>;
  env: Environment;
}

/** The part of the user's `settings.json` that says how to reach the provider and its models, and whether to send telemetry. */
export function loginSettings(settings: unknown): Login {
  const pick = (source: unknown, wanted: (name: string) => boolean): Record<string, string> =>
    Object.fromEntries(
      Object.entries(isRecord(source) ? source : {}).flatMap(([name, value]) =>
        wanted(name) && typeof value === "string" ? [[name, value]] : [],
      ),
    );
  return {
    helpers: pick(settings, (name) => LOGIN_HELPERS.includes(name)),
    model: modelSettings.safeParse(settings).data ?? {},
    env: pick(isRecord(settings) && settings.env, (name) => LOGIN_VARIABLES.test(name)),
  };
}

const CREDENTIAL_VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

/**
 * What the settings change in the shell's environment. Settings that name a server and a credential for it also unset the
 * shell's other credentials, which Claude Code would send to that server as well.
 */
export function loginVariables({ env, helpers }: Login): Environment {
  const complete = env.ANTHROPIC_BASE_URL && (helpers.apiKeyHelper || CREDENTIAL_VARIABLES.some((name) => env[name]));
  return complete ? { ...Object.fromEntries(CREDENTIAL_VARIABLES.map((name) => [name, undefined])), ...env } : env;
}

/** The model that a name stands for, where the user has pointed an alias or one of Anthropic's names at another. */
export function modelBehind(name: string, { env, model }: Pick<Login, "env" | "model">): string {
  const [, alias] = /^(opus|sonnet|haiku|fable)(\[\w+\])?$/.exec(name) ?? [];
  const pinned = (alias && env[`ANTHROPIC_DEFAULT_${alias.toUpperCase()}_MODEL`]) || name;
  return new Map(Object.entries(model.modelOverrides ?? {})).get(pinned) ?? pinned;
}

export interface ClaudeLimits {
  access: Access | undefined;
  /** Folders that Claude Code would leave writable by default. */
  readOnly: string[];
  temp: string;
  secretNames: string[];
  platform: NodeJS.Platform;
}

/** On macOS commands share the host's loopback interface, and a socket can be allowed by its path. */
const localConnections = (access: Access, platform: NodeJS.Platform): object =>
  platform === "darwin"
    ? { allowLocalBinding: true, allowUnixSockets: access.writable }
    : { allowAllUnixSockets: access.unixSockets };

/**
 * Claude Code silently ignores settings that it finds invalid. The shell is therefore allowed here, beside the
 * sandbox, and not by a flag: if the sandbox is dropped, so is the permission.
 */
export function claudeSettings({ access, readOnly, temp, secretNames, platform }: ClaudeLimits): object {
  const permissions = { allow: ["Bash"] };
  if (!access) return { permissions, sandbox: { enabled: false } };
  // Claude Code takes messages for its session on a socket in this folder.
  const denyRead = [...access.hidden, join(temp, "cc-socks")];
  return {
    permissions,
    sandbox: {
      enabled: true,
      failIfUnavailable: true,
      allowUnsandboxedCommands: false,
      filesystem: { allowWrite: access.writable, denyWrite: readOnly, denyRead, allowRead: access.revealed },
      network: {
        allowedDomains: access.network ? ["*"] : [],
        strictAllowlist: true,
        ...localConnections(access, platform),
      },
      credentials: { envVars: secretNames.map((name) => ({ name, mode: "deny" })) },
    },
  };
}

/** Loads no settings but those of the file. */
export const isolationArguments = (settingsFile: string): string[] => [
  ...["--setting-sources", ""],
  ...["--settings", settingsFile],
];

/** Claude Code fills in the token from its environment, so that it is in no file and no argument. */
function toolArguments({ url }: ServedTools): string[] {
  const headers = { Authorization: `Bearer \${${TOKEN_VARIABLE}}` };
  const server = { type: "http", url, headers, alwaysLoad: true, timeout: TOOL_TIMEOUT_MS };
  return [
    ...["--mcp-config", JSON.stringify({ mcpServers: { [SERVER_NAME]: server } })],
    ...["--allowedTools", `mcp__${SERVER_NAME}`],
  ];
}

export function claudeArguments(call: {
  model: string;
  edits: boolean;
  worktree: Worktree;
  settingsFile: string;
  schema: JsonSchema | undefined;
  tools: ServedTools | undefined;
  usd: number | undefined;
}): string[] {
  const { model, edits, worktree, settingsFile, schema, tools, usd } = call;
  return [
    ...["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"],
    ...["--input-format", "stream-json"],
    ...(isLimit(usd) ? [`--max-budget-usd=${usd}`] : []),
    ...[`--model=${model}`, "--no-session-persistence", "--strict-mcp-config", "--disable-slash-commands"],
    ...isolationArguments(settingsFile),
    ...["--tools", edits ? "Read,Grep,Glob,Bash,Edit,Write" : "Read,Grep,Glob,Bash"],
    ...(tools ? toolArguments(tools) : []),
    ...["--permission-mode", "acceptEdits"],
    ...(worktree.root === worktree.dir ? [] : ["--add-dir", worktree.root]),
    ...(schema ? ["--json-schema", JSON.stringify(schema)] : []),
  ];
}
