import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { hasSecretName } from "@espalier/workspace";
import { z } from "zod";
import { ifReadable, SYSTEM_PROMPT } from "../acp/preset.js";
import { parseSettings, readSettings, type Settings, settingAt } from "../acp/settings.js";
import { homeOf, inheritEnvironment } from "../cli/environment.js";
import type { ModelSecrets } from "../http/commands.js";
import { firstString, isRecord } from "../json.js";
import type { Environment } from "../options.js";
import { listPrice, type Price } from "../price.js";
import { mapValues } from "../schema/json-schema.js";
import { SERVER_NAME, TOOL_TIMEOUT_MS } from "../tools/serve.js";

/** The switches of an enclosing session or of the user's own set-up, but not those of the login. */
const FOREIGN_VARIABLES =
  /^(OTEL_|OPENCODE_(?!API_KEY$|AUTH_CONTENT$|CONFIG|MODELS_PATH$|GITLAB_|ENABLE_EXPERIMENTAL_MODELS$))/;
const CONFIG_FILES = ["config.json", "opencode.json", "opencode.jsonc"];

export interface UserSetUp {
  env: Environment;
  /** The user's own configuration, from all of its places. No project's is among them. */
  config: Settings;
  /** What OpenCode remembers of the models and the effort that the user chose in it. */
  chosen: Settings;
  /** Where the configuration and the login are. */
  paths: string[];
}

const merge = (under: unknown, over: unknown): unknown =>
  isRecord(under) && isRecord(over) ? { ...under, ...mapValues(over, (value, key) => merge(under[key], value)) } : over;

/** The paths in a configuration start at its own folder, and it is going to be read from another. */
function anchored(config: Settings, { folder, home }: { folder: string; home: string }): Settings {
  const absolute = (path: string): string => resolve(folder, path.replace(/^~(?=\/)/, home));
  const anchor = (_: string, value: unknown): unknown =>
    typeof value === "string" ? value.replace(/\{file:([^}]+)\}/g, (_, path) => `{file:${absolute(path)}}`) : value;
  const plugin = (spec: unknown): unknown =>
    typeof spec === "string" && spec.startsWith(".") ? pathToFileURL(absolute(spec)).href : spec;
  const plugins = Array.isArray(config.plugin) && { plugin: config.plugin.map(plugin) };
  return JSON.parse(JSON.stringify({ ...config, ...plugins }, anchor));
}

export function userSetUp(overrides: Environment | undefined): UserSetUp {
  const env = inheritEnvironment({ drop: FOREIGN_VARIABLES, overrides });
  const home = homeOf(env);
  const xdg = (kind: string, usual: string): string =>
    resolve(env[`XDG_${kind}_HOME`] || join(home, usual), "opencode");
  const filesIn = (folder: string | undefined): string[] =>
    CONFIG_FILES.flatMap((name) => (folder ? resolve(folder, name) : []));
  const files = [
    ...filesIn(xdg("CONFIG", ".config")),
    ...(env.OPENCODE_CONFIG ? [resolve(env.OPENCODE_CONFIG)] : []),
    ...[join(home, ".opencode"), env.OPENCODE_CONFIG_DIR].flatMap(filesIn),
  ];
  const inline = parseSettings(env.OPENCODE_CONFIG_CONTENT ?? "", "OPENCODE_CONFIG_CONTENT");
  const layers = [
    ...files.map((file) => anchored(readSettings(file), { folder: dirname(file), home })),
    anchored(inline, { folder: process.cwd(), home }),
  ];
  const plugin = layers.flatMap((layer) => layer.plugin ?? []);
  return {
    env,
    config: { ...(layers.reduce(merge, {}) as Settings), plugin },
    chosen: ifReadable(() => readSettings(join(xdg("STATE", ".local/state"), "model.json"))) ?? {},
    paths: [...files, xdg("DATA", ".local/share")],
  };
}

const withVariables = (text: string, env: Environment): string =>
  text.replace(/\{env:([^}]+)\}/g, (_, name) => env[name] ?? "");

/** The model of the configuration, or else the one that the user last chose. */
export function defaultModel({ config, chosen, env }: UserSetUp): string | undefined {
  const [recent] = Array.isArray(chosen.recent) ? chosen.recent : [];
  const last = isRecord(recent) && `${recent.providerID}/${recent.modelID}`;
  return withVariables(firstString(settingAt(config, "agent", "build", "model"), config.model, last), env) || undefined;
}

/** A model's name may have slashes of its own. */
export function splitModel(model: string): { provider: string; name: string } {
  const [provider = "", ...rest] = model.split("/");
  return { provider, name: rest.join("/") };
}

/** OpenCode calls a level of effort a variant. Through the protocol it would take the first, which is the lowest. */
export const usualEfforts = ({ config, chosen }: UserSetUp, model: string): unknown[] => [
  settingAt(chosen, "variant", model),
  settingAt(config, "agent", "build", "variant"),
  "default",
];

const rate = z.number().min(0);
const costSchema = z
  .object({ input: rate, output: rate, cache_read: rate.optional(), cache_write: rate.optional() })
  .transform(({ cache_read, cache_write, ...rates }) => ({
    ...rates,
    cachedInput: cache_read,
    cacheWrite: cache_write,
  }));

/** The cost in the user's configuration, or else the list price. OpenCode's own figure is zero where it knows none. */
export function priceOf({ config, env }: UserSetUp, model: string): Price | undefined {
  const { provider, name } = splitModel(model);
  const own = settingAt(config, "provider", provider);
  const cost = settingAt(own, "models", name, "cost");
  const [rates, long] = [cost, settingAt(cost, "context_over_200k")].map((given) => costSchema.safeParse(given).data);
  if (rates) return { ...rates, ...(long && { long: { ...long, above: 200_000 } }) };
  const given = [
    settingAt(own, "options", "baseURL"),
    settingAt(own, "api"),
    env[`${provider.toUpperCase()}_BASE_URL`],
  ];
  const url = withVariables(firstString(...given), env);
  return listPrice(firstString(settingAt(own, "models", name, "id"), name), url ? { url } : { provider });
}

/** Every text in `value`, with the name of the setting that holds it. */
const textsIn = (value: unknown, name = ""): [string, string][] =>
  typeof value === "string"
    ? [[name, value]]
    : Object.entries(typeof value === "object" && value ? value : {}).flatMap(([key, inner]) => textsIn(inner, key));

/** The keys of all the user's providers, which may be in variables and files of any name. */
export function secretsOf({ config, env, paths }: UserSetUp): ModelSecrets {
  const texts = textsIn(config.provider);
  const named = (text: string, kind: string): string[] =>
    [...text.matchAll(new RegExp(`\\{${kind}:([^}]+)\\}`, "g"))].map(([, name = ""]) => name);
  const secret = texts.filter(([name]) => hasSecretName(name)).map(([, text]) => text);
  const files = texts.flatMap(([, text]) => named(text, "file"));
  const variables = [
    ...secret.flatMap((text) => named(text, "env")),
    ...Object.values(isRecord(config.provider) ? config.provider : {}).flatMap((one) => settingAt(one, "env") ?? []),
  ];
  const keys = [
    ...secret.filter((text) => !text.includes("{")),
    ...variables.map((name) => env[String(name)]),
    ...secret.flatMap((text) => named(text, "file")).map((file) => ifReadable(() => readFileSync(file, "utf8").trim())),
  ];
  return { keys: keys.flatMap((key) => key || []), keyFiles: [...paths, ...files] };
}

/** Of the user's configuration it has the model's provider, and the plugins that log in. */
export function callConfig({ config }: UserSetUp, { model, plugin }: { model: string; plugin?: string }): Settings {
  const { provider } = splitModel(model);
  const own = settingAt(config, "provider", provider);
  const logins = (config.plugin as unknown[]).filter((spec) =>
    /auth[^/]*$|auth[^/]*\/(dist\/)?index/i.test(String([spec].flat()[0])),
  );
  const permission = { "*": "deny", [`${SERVER_NAME}_*`]: "allow", doom_loop: "allow" };
  return {
    model,
    small_model: model,
    enabled_providers: [provider],
    provider: own ? { [provider]: own } : {},
    plugin: [...logins, ...(plugin ? [pathToFileURL(plugin).href] : [])],
    default_agent: SERVER_NAME,
    agent: {
      [SERVER_NAME]: { mode: "primary", prompt: SYSTEM_PROMPT, permission },
      // A title would take a request of its own.
      title: { disable: true },
    },
    ...{ share: "disabled", autoupdate: false, snapshot: false, lsp: false, formatter: false },
    // Espalier's tools keep to their own limit. Past this one, OpenCode would save a result where the model cannot read it.
    tool_output: { max_lines: 1e6, max_bytes: 1e6 },
    experimental: { mcp_timeout: TOOL_TIMEOUT_MS },
  };
}

const TURNED_OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD PROJECT_CONFIG CLAUDE_CODE EXTERNAL_SKILLS".split(" ");

/** Its data folder stays the user's, so that it saves a refreshed login as usual. Sessions are not saved. */
export const callVariables = (configHome: string): Environment => ({
  ...Object.fromEntries(TURNED_OFF.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  ...{ OPENCODE_CONFIG: undefined, OPENCODE_CONFIG_DIR: undefined, OPENCODE_CONFIG_CONTENT: undefined },
  XDG_CONFIG_HOME: configHome,
  // Only this keeps it from also loading `~/.opencode`.
  OPENCODE_TEST_HOME: configHome,
  OPENCODE_DB: ":memory:",
  OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
});

/** The files of the private configuration folder. Without the last two, each call would first download a package. */
export const configFiles = (config: Settings): Record<string, unknown> => ({
  "opencode/opencode.json": config,
  "opencode/node_modules/.keep": "",
  "opencode/package-lock.json": { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } },
});
