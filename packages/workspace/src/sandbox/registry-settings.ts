import { readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { homes, realPaths } from "./host-files.js";
import { type Environment, withoutSecrets } from "./secrets.js";

const withoutLogins = (text: string): string => text.replace(/(\/\/)[^\s/<]*@/g, "$1");

/** The settings of an `.npmrc`, without its comments, tokens, passwords and client certificates. */
export function publicNpmrc(text: string): string {
  const kept = text.split(/\r?\n/).flatMap((line) => {
    const [, key = "", value = ""] = /^\s*([^\s=;#/_"'][^\s=]*)\s*=\s*(.*?)\s*(?:\s[;#].*)?$/.exec(line) ?? [];
    const isRegistry = /^(@[^:]+:)?registry$/.test(key);
    if (!key || (!isRegistry && /:|^(otp|cert|certfile|keyfile|username|email)$/.test(key))) return [];
    const bare = withoutLogins(value);
    return Object.keys(withoutSecrets({ [isRegistry ? "registry" : key]: bare })).length > 0 ? `${key}=${bare}\n` : [];
  });
  return kept.join("");
}

/** What Maven needs of a `settings.xml` to find what it has downloaded: the folder, and the repositories' names. */
export function publicMavenSettings(text: string): string {
  const plain = withoutLogins(text.replace(/<!--[\s\S]*?-->|<(properties|servers)[\s>][\s\S]*?<\/\1\s*>/g, ""));
  const kept = ["localRepository", "offline", "pluginGroups", "mirrors", "profiles", "activeProfiles"].flatMap(
    (name) => new RegExp(`<${name}>[\\s\\S]*?</${name}>`).exec(plain)?.[0] ?? [],
  );
  return `<settings>${kept.join("\n")}</settings>\n`;
}

/**
 * Copies the user's npm settings into `folder`, without credentials, and gives the variables that point npm at the
 * copy. A sandbox hides the user's own file, and npm would otherwise ask the public registry for private packages.
 */
export async function copyNpmSettings(env: Environment, folder: string): Promise<Record<string, string>> {
  const source = env.npm_config_userconfig || env.NPM_CONFIG_USERCONFIG || join(env.HOME || homedir(), ".npmrc");
  const text = await readFile(source, "utf8").catch(() => undefined);
  if (text === undefined) return {};
  const copy = join(folder, ".npmrc");
  await writeFile(copy, publicNpmrc(text));
  return { npm_config_userconfig: copy, NPM_CONFIG_USERCONFIG: copy };
}

/** Maven fails on an empty settings file. Gives, for each one that exists, a file in `folder` to show in its place. */
export async function mavenStandIns(env: Environment, folder: string): Promise<Map<string, string>> {
  const standIns = new Map<string, string>();
  for (const file of realPaths(homes(env).map((home) => join(home, ".m2/settings.xml")))) {
    const copy = join(folder, `settings-${standIns.size}.xml`);
    await writeFile(copy, publicMavenSettings(await readFile(file, "utf8").catch(() => "")));
    standIns.set(file, copy);
  }
  return standIns;
}
