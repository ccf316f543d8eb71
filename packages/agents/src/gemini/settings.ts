import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { readSettings, type Settings, settingAt } from "../acp/settings.js";
import { homeOf, inheritEnvironment } from "../cli/environment.js";
import { firstString } from "../json.js";
import type { Environment } from "../options.js";
import { SERVER_NAME, type ServedTools, TOKEN_VARIABLE, TOOL_TIMEOUT_MS } from "../tools/serve.js";

/** The switches of an enclosing session or of the user's own set-up, but not those of the login. */
const FOREIGN_VARIABLES =
  /^(SANDBOX|OTEL_|GEMINI_(?!API_|MODEL$|FORCE_\w*FILE_STORAGE$|CLI_(HOME|CUSTOM_HEADERS|USE_COMPUTE_ADC|SYSTEM_\w+_PATH)$))/;
const LOGIN_VARIABLES = /^(GEMINI_|GOOGLE_|CODE_ASSIST_|(HTTPS?|NO)_PROXY$)/i;

export interface UserSetUp {
  env: Environment;
  /** The user's `.gemini` folder. */
  userHome: string;
  settings: Settings;
  authType: string;
}

/** The login in the user's own `.env`. Gemini CLI reads the first that exists, and the shell outranks it. */
function loginVariables(files: string[]): Environment {
  const file = files.find((path) => existsSync(path) && statSync(path).isFile());
  const all = Object.entries(file ? parseEnv(readFileSync(file, "utf8")) : {});
  return Object.fromEntries(all.filter(([name]) => LOGIN_VARIABLES.test(name) && !FOREIGN_VARIABLES.test(name)));
}

/** The login that Gemini CLI takes when its settings name none. */
function authTypeOf(env: Environment): string {
  if (env.GOOGLE_GENAI_USE_GCA === "true") return "oauth-personal";
  if (env.GOOGLE_GENAI_USE_VERTEXAI === "true") return "vertex-ai";
  if (env.GEMINI_API_KEY) return "gemini-api-key";
  if (env.GOOGLE_GEMINI_BASE_URL) return "gateway";
  const isOnCloud = env.CLOUD_SHELL === "true" || env.GEMINI_CLI_USE_COMPUTE_ADC === "true";
  return isOnCloud ? "compute-default-credentials" : "gemini-api-key";
}

export function userSetUp(overrides: Environment | undefined): UserSetUp {
  const shell = inheritEnvironment({ drop: FOREIGN_VARIABLES, overrides });
  const home = resolve(shell.GEMINI_CLI_HOME || homeOf(shell));
  const userHome = join(home, ".gemini");
  const env = { ...loginVariables([join(userHome, ".env"), join(home, ".env")]), ...shell, ...overrides };
  const settings = readSettings(join(userHome, "settings.json"));
  const authType = firstString(settingAt(settings, "security", "auth", "selectedType")) || authTypeOf(env);
  return { env, userHome, settings, authType };
}

export const defaultModel = ({ env, settings }: UserSetUp): string =>
  env.GEMINI_MODEL || firstString(settingAt(settings, "model", "name")) || "auto";

/** Gemini 2.5 takes a number of tokens in place of a level. */
export const THINKING_BUDGETS = { low: 1024, medium: 8192, high: 24_576 };
export type GeminiEffort = keyof typeof THINKING_BUDGETS;

/** The user's settings for each model, with `effort` in place of what they say on thinking. */
function modelConfigs(own: unknown, { model, effort }: { model: string; effort: GeminiEffort | undefined }): unknown {
  if (!effort) return own;
  const rest = JSON.parse(JSON.stringify(own ?? {}, (key, value) => (key === "thinkingConfig" ? undefined : value)));
  const [level, budget] = [{ thinkingLevel: effort.toUpperCase() }, { thinkingBudget: THINKING_BUDGETS[effort] }];
  const families = {
    "chat-base-3": level,
    "chat-base-2.5": budget,
    // A model that is newer than the CLI belongs to neither.
    ...(model.startsWith("gemini-") && { [model]: model.startsWith("gemini-2") ? budget : level }),
  };
  const overrides = Object.entries(families).map(([name, thinkingConfig]) => ({
    match: { model: name },
    modelConfig: { generateContentConfig: { thinkingConfig } },
  }));
  return { ...rest, customOverrides: [rest.customOverrides ?? [], overrides].flat() };
}

/** The `settings.json` of one call. Of the user's it has the login, the billing, the retries and the models' settings. */
export function callSettings(
  { settings, authType }: UserSetUp,
  call: { model: string; effort: GeminiEffort | undefined; tools: ServedTools },
): Settings {
  // Gemini CLI fills in the token from its environment, so that it is in no file.
  const headers = { Authorization: `Bearer \${${TOKEN_VARIABLE}}` };
  return {
    // It turns to a gateway by itself, and does not take one as a setting.
    security: { auth: { selectedType: authType === "gateway" ? undefined : authType } },
    billing: settings.billing,
    modelConfigs: modelConfigs(settings.modelConfigs, call),
    general: {
      maxAttempts: settingAt(settings, "general", "maxAttempts") ?? 5,
      enableAutoUpdate: false,
      enableAutoUpdateNotification: false,
    },
    privacy: { usageStatisticsEnabled: false },
    // With no core tool named, it has none of its own, and denies whatever is not allowed.
    tools: { core: [], allowed: call.tools.names.map((name) => `mcp_${SERVER_NAME}_${name}`), useRipgrep: false },
    // The check takes requests of its own, and ends a turn whose answer is repetitive.
    model: { disableLoopDetection: true },
    mcpServers: { [SERVER_NAME]: { httpUrl: call.tools.url, headers, timeout: TOOL_TIMEOUT_MS } },
    context: { includeDirectoryTree: false, memoryBoundaryMarkers: [] },
    experimental: { enableAgents: false },
    skills: { enabled: false },
    hooksConfig: { enabled: false },
  };
}

/** Its telemetry goes to this file alone. That is the only record of each request with its tokens. */
export const logVariables = (file: string): Environment => ({
  GEMINI_TELEMETRY_ENABLED: "true",
  GEMINI_TELEMETRY_TARGET: "local",
  GEMINI_TELEMETRY_OUTFILE: file,
  GEMINI_TELEMETRY_LOG_PROMPTS: "false",
  GEMINI_TELEMETRY_USE_CLI_AUTH: "false",
});
