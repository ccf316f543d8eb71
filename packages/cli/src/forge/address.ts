import { type Forge, ForgeError } from "./forge.js";
import type { ForgeSettings } from "./settings.js";

/** Where a repository is. No field holds a login. */
export interface Address {
  /** The host's web address, with no slash at its end. */
  url: string;
  /** `owner/name`. */
  repository: string;
  /** The remote's URL, if git reaches it over HTTP at the host's own origin. */
  gitUrl: string | undefined;
}

const withoutEndSlash = (text: string) => text.replace(/\/+$/, "");

function parseRemote(remoteUrl: string): URL | undefined {
  const scp = /^(?:[^/]*@)?(\[[^\]]+\]|[^/:]{2,}):(?!\/\/)\/?(.*)$/.exec(remoteUrl);
  const text = scp ? `ssh://${scp[1]}/${scp[2]}` : remoteUrl;
  return /^(https?|ssh|git|git\+ssh|ssh\+git):\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** Reads a remote's URL. It is never quoted in an error, since it may hold a password. */
export function addressOf(remoteUrl: string, settings: ForgeSettings = {}): Address {
  const remote = parseRemote(remoteUrl.trim());
  const path = withoutEndSlash(remote?.pathname ?? "").replace(/\.git$/, "");
  const [, subPath, repository] = /^(.*)\/(\w[\w.-]*\/(?!\.\.?$)[\w.-]+)$/.exec(path) ?? [];
  if (!remote || !repository) {
    throw new ForgeError(
      "The git remote does not name a repository on GitHub or Gitea. Set it with `git remote set-url` to an address " +
        "such as https://HOST/OWNER/NAME.git or git@HOST:OWNER/NAME.git.",
    );
  }
  const overHttp = remote.protocol.startsWith("http");
  const named = new URL(settings.url ?? (overHttp ? remote.origin + subPath : `https://${remote.hostname}`));
  const host = /^((www|ssh)\.)?github\.com$/.test(named.host) ? new URL("https://github.com") : named;
  return {
    url: withoutEndSlash(host.origin + host.pathname),
    repository,
    gitUrl: overHttp && remote.origin === host.origin ? remote.origin + remote.pathname : undefined,
  };
}

/** Whether GitHub itself runs the host: github.com, or a tenant of Enterprise Cloud. */
export const isGitHubCloud = (url: string): boolean => /^(github|[\w-]+\.ghe)\.com$/.test(new URL(url).host);

/** The addresses of a host's two APIs. Gitea has no GraphQL. */
export function apiOf(kind: Forge["kind"], url: string): { rest: string; graphql: string } {
  if (kind === "github" && isGitHubCloud(url)) {
    const rest = `https://api.${new URL(url).host}`;
    return { rest, graphql: `${rest}/graphql` };
  }
  return { rest: `${url}/api/${kind === "github" ? "v3" : "v1"}`, graphql: `${url}/api/graphql` };
}
