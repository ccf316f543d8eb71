import { addressOf, apiOf, isGitHubCloud } from "./address.js";
import { Client } from "./client.js";
import { type Forge, ForgeError, type Wait } from "./forge.js";
import { GiteaForge } from "./gitea.js";
import { GitHubForge } from "./github.js";
import type { ForgeSettings } from "./settings.js";
import { findToken } from "./token.js";
import { type Fetch, openTransport } from "./transport.js";

export interface OpenOptions {
  /** As `git remote get-url` gives it. A login inside it is ignored. */
  remoteUrl: string;
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  onWait?: (wait: Wait) => void;
  settings?: ForgeSettings;
}

/**
 * How git logs in to an HTTP remote. `header` holds the token. Give it to git as `http.<url>.extraHeader`, through the
 * environment, and with `http.followRedirects=false`: after a redirect git would send it to the new host.
 */
export interface GitAuth {
  /** The remote's URL, without a login. */
  url: string;
  /** A whole line: `Authorization: Basic ...`. */
  header: string;
}

/** Asks the host what it is, without a token. Both kinds give themselves away even where they demand a login. */
async function kindOf(url: string, fetch: Fetch, signal?: AbortSignal): Promise<Forge["kind"]> {
  if (isGitHubCloud(url)) return "github";
  const setUrl = "If its web address is another, as with an SSH alias or a port, set `forge: { url }` in the config.";
  const ask = async (address: string) => {
    const response = await fetch(address, { headers: { "user-agent": "espalier" } }).catch((error) => {
      signal?.throwIfAborted();
      const cause = error.cause?.message || error.cause?.code || error.message;
      throw new ForgeError(`${url} is out of reach (${cause}). ${setUrl}`, { transient: true });
    });
    if (response.status < 500) return response;
    throw new ForgeError(`${url} answered ${response.status}. Try again later.`, { transient: true });
  };

  const version = await ask(`${apiOf("gitea", url).rest}/version`);
  if (/^\{\s*"(version":|message":\s*"Only signed in user)/.test(await version.text())) return "gitea";
  if ((await ask(`${apiOf("github", url).rest}/meta`)).headers.has("x-github-enterprise-version")) return "github";
  throw new ForgeError(
    `${url} does not answer as GitHub or Gitea does, and only those are supported. ${setUrl} ` +
      'If it is one of them, `forge: { kind: "github" }` or `"gitea"` says which.',
  );
}

/** Finds the host, the repository and the token. The token is first sent when a method of the forge is called. */
export async function openForge(options: OpenOptions): Promise<{ forge: Forge; gitAuth: GitAuth | undefined }> {
  const { remoteUrl, env, signal, onWait, settings } = options;
  const address = addressOf(remoteUrl, settings);
  const fetch = await openTransport(env, signal);
  const kind = settings?.kind ?? (await kindOf(address.url, fetch, signal));
  const token = await findToken(kind, address.url, { env, signal });
  const client = new Client({ kind, address, token, fetch, signal, onWait });
  const header = `Authorization: Basic ${btoa(`x-access-token:${token.value}`)}`;
  return {
    forge: kind === "github" ? new GitHubForge(client) : new GiteaForge(client),
    gitAuth: address.gitUrl === undefined ? undefined : { url: address.gitUrl, header },
  };
}
