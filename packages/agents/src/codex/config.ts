import { dirname, resolve } from "node:path";
import type { Access } from "../cli/access.js";
import { OPENAI_URL } from "../http/providers.js";
import { firstString, isRecord, wellFormed } from "../json.js";
import type { Worktree } from "../request.js";
import { SERVER_NAME, TOKEN_VARIABLE, TOOL_TIMEOUT_MS } from "../tools/serve.js";

export type Config = Record<string, unknown>;

/** The switches of an enclosing Codex session or of the user's own set-up, but not those of the login. */
export const FOREIGN_VARIABLES = /^CODEX_(?!HOME$|API_KEY$|ACCESS_TOKEN$|CA_CERTIFICATE$|REFRESH_TOKEN_URL_OVERRIDE$)/;

/** Variables that say how a provider is reached, whichever it is. */
export const ROUTE_VARIABLES = /^(AWS_|SSL_CERT_|(HTTPS?|ALL|NO)_PROXY$)/i;

const LOGIN_KEYS = ["chatgpt_base_url", "openai_base_url", "forced_login_method", "forced_chatgpt_workspace_id"];

/** How to reach the provider: as the user's `config.toml` says, unless `baseURL` names a server. */
export function providerConfig(user: Config, baseURL: string | undefined): Config {
  const login = Object.fromEntries(Object.entries(user).filter(([key]) => LOGIN_KEYS.includes(key)));
  if (baseURL !== undefined) {
    // A provider of our own, since the built-in one spends seconds looking for a WebSocket.
    const espalier = {
      name: "espalier",
      base_url: baseURL,
      wire_api: "responses",
      requires_openai_auth: true,
      request_max_retries: 1,
      stream_max_retries: 4,
    };
    return { ...login, model_provider: "espalier", model_providers: { espalier } };
  }
  const name = user.model_provider;
  if (typeof name !== "string" || name === "openai") return login;
  const provider = isRecord(user.model_providers) ? user.model_providers[name] : undefined;
  return { ...login, model_provider: name, ...(isRecord(provider) && { model_providers: { [name]: provider } }) };
}

/** The table of the chosen provider. Undefined for OpenAI's own; empty for another that Codex has built in. */
export function customProvider({ model_provider: name, model_providers: providers }: Config): Config | undefined {
  if (typeof name !== "string") return undefined;
  return isRecord(providers) && isRecord(providers[name]) ? providers[name] : {};
}

/** The variables from which the provider takes its key and its headers. */
export function providerVariables(provider: Config): string[] {
  const { env_key: key, env_http_headers: headers } = customProvider(provider) ?? {};
  return [key, ...Object.values(isRecord(headers) ? headers : {})].filter((name) => typeof name === "string");
}

/** The server that the requests go to. Undefined for a provider that Codex has built in, other than OpenAI. */
export function providerUrl(provider: Config): string | undefined {
  const custom = customProvider(provider);
  return firstString(custom ? custom.base_url : (provider.openai_base_url ?? OPENAI_URL)) || undefined;
}

export interface CodexCall {
  prompt: string;
  worktree: Worktree;
  /** With `hidden` as `denials` gives it. Undefined without a sandbox. */
  access: Access | undefined;
  /** Folders inside the writable ones that commands may only read. */
  readOnly: string[];
  secretNames: string[];
  /** What the model has to know of its shell. */
  instructions: string | undefined;
  /** The address of the task's tools, if it has any. */
  toolsUrl: string | undefined;
  platform: NodeJS.Platform;
}

const MAX_PATH_LENGTH = 4096;

/** Codex inlines any skill that the prompt names as `$name` or `[$name](path)`, even with skills turned off. */
function mentionedSkills({ prompt, worktree }: CodexCall): Config[] {
  const names = new Set([...prompt.matchAll(/\$([\w:-]+)/g)].map(([, name]) => name));
  // A link that never closes is consumed too, so that no later one scans the rest again.
  const links = [...wellFormed(prompt).matchAll(/\[\$[\w:-]+\]\s*\(([^)]*)/g)].map(([, target = ""]) => target.trim());
  const files = links.filter((link) => link !== "" && link.length <= MAX_PATH_LENGTH && !link.includes("\0"));
  const paths = new Set(files.map((link) => resolve(worktree.dir, link.replace(/^skill:\/\//, ""))));
  return [...[...names].map((name) => ({ name })), ...[...paths].map((path) => ({ path }))];
}

/**
 * Codex's own way to turn the network off also takes away loopback, and on Linux the pipes between Node processes, and
 * with them `node --test` and `execSync`. Its proxy, with no domain allowed, cuts the network and leaves them be.
 */
const usesProxy = ({ access }: CodexCall): boolean => access?.network === false;

/** Without `allow_local_binding`, a test's requests to its own server go to the proxy, which refuses them. */
const localConnections = (access: Access, platform: NodeJS.Platform): Config => ({
  allow_local_binding: true,
  ...(platform === "darwin"
    ? { unix_sockets: Object.fromEntries(access.writable.map((path) => [path, "allow"])) }
    : { dangerously_allow_all_unix_sockets: access.unixSockets }),
});

function permissions(call: CodexCall): Config {
  const { access, worktree, readOnly, platform } = call;
  if (!access) return { sandbox_mode: "danger-full-access" };
  const { hidden, writable, objects } = access;
  const filesystem = Object.fromEntries([
    [":root", "read"],
    ...hidden.map((path) => [path, "deny"]),
    // Inside a denied folder Codex opens only what is writable, but inside a writable one it can keep a part read-only.
    ...[worktree.root, ...writable, ...(objects ? [dirname(objects)] : [])].map((path) => [path, "write"]),
    ...[...readOnly, ...(objects ? [objects] : [])].map((path) => [path, "read"]),
  ]);
  const network = { enabled: true, ...(usesProxy(call) && localConnections(access, platform)) };
  return { default_permissions: "espalier", permissions: { espalier: { filesystem, network } } };
}

function shellEnvironment({ access, secretNames }: CodexCall): Config {
  const variables = Object.entries(access?.variables ?? {});
  const unset = variables.filter(([, value]) => value === undefined).map(([name]) => name);
  return {
    inherit: "all",
    ignore_default_excludes: true,
    exclude: [...secretNames, ...unset],
    set: Object.fromEntries(variables.filter(([name]) => !unset.includes(name))),
  };
}

const toolServer = (url: string): Config => ({
  url,
  bearer_token_env_var: TOKEN_VARIABLE,
  required: true,
  startup_timeout_sec: 60,
  tool_timeout_sec: TOOL_TIMEOUT_MS / 1000,
  default_tools_approval_mode: "approve",
  // A deferred tool is not shown to the model, and a script in code mode yields before a slow tool has answered.
  omit_tools_from: ["deferred", "code_mode"],
});

const FEATURES_OFF = [
  ...["apps", "plugins", "hooks", "goals", "memories", "image_generation", "daemon_auto_start", "shell_snapshot"],
  "unbounded_connection_retries",
];

/** The `config.toml` of one call, apart from the provider. It is for `--strict-config`: no key is silently ignored. */
export function callConfig(call: CodexCall): Config {
  return {
    approval_policy: "never",
    check_for_update_on_startup: false,
    cli_auth_credentials_store: "file",
    web_search: "disabled",
    project_doc_max_bytes: 0,
    // A login shell would read the user's profile, which may export keys.
    allow_login_shell: false,
    analytics: { enabled: false },
    feedback: { enabled: false },
    agents: { enabled: false },
    tools: { experimental_request_user_input: { enabled: false } },
    skills: {
      include_instructions: false,
      bundled: { enabled: false },
      config: mentionedSkills(call).map((skill) => ({ ...skill, enabled: false })),
    },
    projects: { [call.worktree.root]: { trust_level: "untrusted" } },
    features: { ...Object.fromEntries(FEATURES_OFF.map((name) => [name, false])), network_proxy: usesProxy(call) },
    shell_environment_policy: shellEnvironment(call),
    ...(call.instructions && { developer_instructions: call.instructions }),
    ...(call.toolsUrl && { mcp_servers: { [SERVER_NAME]: toolServer(call.toolsUrl) } }),
    ...permissions(call),
  };
}
