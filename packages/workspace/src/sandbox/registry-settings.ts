import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { homes } from "./host-files.js";
import { type Environment, withoutSecrets } from "./secrets.js";

const withoutLogins = (text: string): string => text.replace(/(\/\/)[^\s/<]*@/g, "$1");

/** Some registries take their token as a part of the path, which cannot be told from the rest of it. */
const withoutPaths = (text: string): string => text.replace(/(https?:\/\/[^\s/<]{0,300})\/[^\s<]*/g, "$1/");

/** The settings of an `.npmrc`, without its comments, tokens, passwords and client certificates. */
export function publicNpmrc(text: string): string {
  const kept = text.split(/\r?\n/).flatMap((line) => {
    const [, key = "", rest = ""] = /^\s*([^\s=;#/_"'][^\s=]*)\s*=(.*)/.exec(line) ?? [];
    const value =
      rest
        .trim()
        .split(/\s[;#]/, 1)[0]
        ?.trim() ?? "";
    const isRegistry = /^(@[^:]+:)?registry$/.test(key);
    if (!key || (!isRegistry && /:|^(otp|cert|certfile|keyfile|username|email)$/.test(key))) return [];
    const bare = withoutLogins(value);
    return Object.keys(withoutSecrets({ [isRegistry ? "registry" : key]: bare })).length > 0 ? `${key}=${bare}\n` : [];
  });
  return kept.join("");
}

/** What Maven needs of a `settings.xml` to find what it has downloaded: the folder, and the repositories' names. */
export function publicMavenSettings(text: string): string {
  const plain = withoutLogins(
    text.replace(/<!--[\s\S]*?(?:-->|$)|<(properties|servers)(?:\s*\/>|[\s>][\s\S]*?(?:<\/\1\s*>|$))/g, ""),
  );
  const kept = ["localRepository", "offline", "pluginGroups", "mirrors", "profiles", "activeProfiles"].flatMap(
    (name) => {
      const start = plain.indexOf(`<${name}>`);
      const end = plain.indexOf(`</${name}>`, start);
      return start < 0 || end < 0 ? [] : `${plain.slice(start, end)}</${name}>`;
    },
  );
  return `<settings>${kept.join("\n")}</settings>\n`;
}

/** Without its settings, npm would ask the public registry for private packages. */
async function copyNpmSettings(
  env: Environment,
  folder: string,
  trim: (text: string) => string,
): Promise<Record<string, string>> {
  const source = env.npm_config_userconfig || env.NPM_CONFIG_USERCONFIG || join(env.HOME || homedir(), ".npmrc");
  const text = await readFile(source, "utf8").catch(() => undefined);
  if (text === undefined) return {};
  const copy = join(folder, ".npmrc");
  await writeFile(copy, trim(publicNpmrc(text)));
  return { npm_config_userconfig: copy, NPM_CONFIG_USERCONFIG: copy };
}

/** Maven fails on a settings file that it cannot read, so it gets a home of its own with links to all the rest. */
async function copyMavenSettings(
  env: Environment,
  folder: string,
  trim: (text: string) => string,
): Promise<Record<string, string>> {
  const source = homes(env)
    .map((home) => join(home, ".m2"))
    .find((m2) => existsSync(join(m2, "settings.xml")));
  if (!source) return {};
  const home = join(folder, ".maven");
  await mkdir(join(home, ".m2"), { recursive: true });
  for (const name of await readdir(source)) {
    const [original, copy] = [join(source, name), join(home, ".m2", name)];
    if (name === "settings.xml")
      await writeFile(copy, trim(publicMavenSettings(await readFile(original, "utf8").catch(() => ""))));
    else if (name !== "settings-security.xml") await symlink(original, copy);
  }
  return { MAVEN_OPTS: `${withoutSecrets(env).MAVEN_OPTS ?? ""} -Duser.home=${home}`.trim() };
}

/**
 * A sandbox hides the user's settings for npm and Maven. This copies them into `folder` without their credentials, and
 * gives the variables that point each tool at its copy. With `network: false` no registry can be reached, so only their
 * hosts are kept.
 */
export async function copyRegistrySettings(
  env: Environment,
  folder: string,
  { network = true } = {},
): Promise<Record<string, string>> {
  const trim = network ? (text: string): string => text : withoutPaths;
  return { ...(await copyNpmSettings(env, folder, trim)), ...(await copyMavenSettings(env, folder, trim)) };
}
