import { realpathSync } from "node:fs";
import { resolve } from "node:path";

const withoutSuffix = (path: string): string => path.replace(/\/*(\.git)?\/*$/, "");

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function onDisk(path: string): string {
  try {
    return withoutSuffix(realpathSync(path));
  } catch {
    return withoutSuffix(path);
  }
}

/**
 * A remote's URL in one form: `host/path`, or an absolute path for one on this disk, where `root` is the checkout. It has
 * no scheme, login or ".git". It has no port either, since SSH and HTTP reach one server on different ports.
 */
export function plainAddress(url: string, root: string): string {
  const bare = url.replace(/^[\w+.-]+::/, "");
  const [, scheme, authority = "", path = ""] = /^([\w+.-]+):\/\/([^/]*)([^?#]*)/.exec(bare) ?? [];
  if (scheme === "file") return onDisk(decoded(path));
  const [, scpHost, scpPath = ""] = /^((?:[^/:@]*@)?(?:\[[^\]]*\]|[^/:]+)):(.*)/.exec(bare) ?? [];
  if (!scheme && !scpHost) return onDisk(resolve(root, bare));
  const host = (scheme ? authority : (scpHost ?? "")).replace(/^.*@/, "").replace(/:\d*$/, "");
  const inside = withoutSuffix(scheme ? decoded(path) : scpPath).replace(/^\/*(~\/)?/, "");
  // The common hosts ignore the case of a repository's name.
  return `${host}/${inside}`.toLowerCase();
}
