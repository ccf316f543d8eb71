import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { isGitHubCloud } from "./address.js";
import { type Forge, ForgeError } from "./forge.js";
import { TOKEN_VARIABLES, type TokenVariable } from "./token-variables.js";

export interface Token {
  value: string;
  /** Where it came from, for messages. */
  source: string;
}

const GH_TIMEOUT_MS = 30_000;

/**
 * The variables that may hold this host's token, best first. They are those that `gh` reads, less any whose token was
 * made for another host: a workflow's token belongs to the server that runs it, and `GH_HOST` names the host of the rest.
 */
export function variablesFor(kind: Forge["kind"], url: string, env: NodeJS.ProcessEnv): TokenVariable[] {
  const { host, origin } = new URL(url);
  const server = env.GITHUB_ACTIONS === "true" ? env.GITHUB_SERVER_URL : undefined;
  const runsWorkflow = server !== undefined && URL.canParse(server) && new URL(server).origin === origin;
  const ofWorkflow: TokenVariable[] = runsWorkflow ? ["GH_TOKEN", "GITHUB_TOKEN"] : [];
  if (kind === "gitea") return ["GITEA_TOKEN", "FORGEJO_TOKEN", ...ofWorkflow];

  const named = env.GH_HOST?.toLowerCase() || undefined;
  if (!isGitHubCloud(url)) {
    return named && named !== host ? ofWorkflow : ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", ...ofWorkflow];
  }
  if (runsWorkflow) return ofWorkflow;
  const owner = named && /^[\w-]+\.ghe\.com$/.test(named) ? named : "github.com";
  if (owner !== host || (server && named !== host)) return [];
  return server ? ["GH_TOKEN"] : ["GH_TOKEN", "GITHUB_TOKEN"];
}

/** The login that `gh` has stored. It is not shown the variables, since it would answer with another host's. */
async function storedToken(host: string, env: NodeJS.ProcessEnv, signal?: AbortSignal): Promise<string> {
  const hidden = Object.fromEntries(TOKEN_VARIABLES.map((name) => [name, undefined]));
  const options = { env: { ...env, ...hidden }, timeout: GH_TIMEOUT_MS, signal };
  const asked = await promisify(execFile)("gh", ["auth", "token", "--hostname", host], options).catch(() => undefined);
  signal?.throwIfAborted();
  return asked?.stdout.trim() ?? "";
}

function noToken(kind: Forge["kind"], url: string, variable: string | undefined): ForgeError {
  const { host } = new URL(url);
  const set = variable ?? `GH_HOST to ${host} and ${isGitHubCloud(url) ? "GH_TOKEN" : "GH_ENTERPRISE_TOKEN"}`;
  const fix =
    kind === "github"
      ? `Run \`gh auth login --hostname ${host}\`, or set ${set} to a token.`
      : `Create one at ${url}/user/settings/applications with the scopes write:repository, write:issue, read:user and read:organization, and set ${set} to it.`;
  return new ForgeError(`There is no token for ${host}. ${fix}`);
}

export async function findToken(
  kind: Forge["kind"],
  url: string,
  { env, signal }: { env: NodeJS.ProcessEnv; signal?: AbortSignal },
): Promise<Token> {
  const variables = variablesFor(kind, url, env);
  const variable = variables.find((name) => env[name]?.trim());
  const value = variable
    ? env[variable]?.trim()
    : kind === "github" && (await storedToken(new URL(url).host, env, signal));
  if (!value) throw noToken(kind, url, variables[0]);
  const source = variable ?? "`gh auth token`";
  if (!/^[!-~]+$/.test(value)) {
    throw new ForgeError(`The token from ${source} holds a space, a line break or a strange character. Copy it again.`);
  }
  return { value, source };
}
