import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { agentCliBin } from "../service-list.js";
import type { ClientName } from "./types.js";

export const dummyKey = "sk-dummy-key-for-the-scripted-server";

const programs = `sh bash env git npm npx bwrap socat sandbox-exec cat ls echo printf sleep true false test touch mkdir
  rm rmdir mknod cp mv ln chmod grep sed awk find head tail sort tr cut wc xargs dirname basename readlink mktemp uname id ps`;

export interface CleanEnvironment {
  home: string;
  /** A whole environment, for a child process. It holds nothing of this process's. */
  env: Record<string, string>;
  /** The factory of `@espalier/agents` for a client, and options that point it at the server. They survive JSON. */
  adapter(client: ClientName, model?: string): { factory: string; options: Record<string, unknown> };
  remove(): void;
}

/** Links single programs, since their own folders may hold another copy of an agent CLI. */
function linkPrograms(bin: string): void {
  const folders = (process.env.PATH ?? "").split(delimiter);
  symlinkSync(process.execPath, join(bin, "node"));
  for (const name of programs.split(/\s+/)) {
    const found = folders.map((folder) => join(folder, name)).find(existsSync);
    if (found) symlinkSync(found, join(bin, name));
  }
}

/** What logs Gemini CLI in to the server. It is kept from the system's keyring. */
export const geminiVariables = (url: string): Record<string, string> => ({
  GEMINI_API_KEY: dummyKey,
  GOOGLE_GEMINI_BASE_URL: url,
  GEMINI_FORCE_FILE_STORAGE: "true",
});

/** A configuration for OpenCode in which the server is the provider `mock`, with the model `m1`. */
export const openCodeConfig = (url: string, { apiKey = dummyKey, m1 = {} } = {}): object => ({
  model: "mock/m1",
  provider: {
    mock: { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey }, models: { m1 } },
  },
});

export const openCodeVariables = (url: string): Record<string, string> => ({
  OPENCODE_CONFIG_CONTENT: JSON.stringify(openCodeConfig(url)),
});

/** An empty HOME, a short PATH, dummy keys, no telemetry, and every base URL on the given server. */
export function cleanEnvironment({ url }: { url: string }): CleanEnvironment {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "clean-")));
  const [home, bin] = [join(root, "home"), join(root, "bin")];
  mkdirSync(home);
  mkdirSync(bin);
  linkPrograms(bin);
  const env = {
    HOME: home,
    PATH: [agentCliBin, bin].join(delimiter),
    SHELL: join(bin, "bash"),
    ANTHROPIC_API_KEY: dummyKey,
    ANTHROPIC_BASE_URL: url,
    OPENAI_API_KEY: dummyKey,
    OPENAI_BASE_URL: `${url}/v1`,
    CODEX_API_KEY: dummyKey,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_TELEMETRY: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_AUTOUPDATER: "1",
    npm_config_update_notifier: "false",
  };
  const baseURL = `${url}/v1`;
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const cli = (name: string, own = {}): object => ({
    command: join(agentCliBin, name),
    env: { ...unset, ...env, ...own },
  });
  const adapters = {
    claude: { factory: "claudeCode", model: "sonnet", ...cli("claude") },
    codex: { factory: "codex", model: "gpt-6.2-sol", ...cli("codex"), baseURL },
    gemini: { factory: "geminiCli", model: "gemini-2.5-pro", ...cli("gemini", geminiVariables(url)) },
    opencode: { factory: "openCode", model: "mock/m1", ...cli("opencode", openCodeVariables(url)) },
    anthropic: { factory: "anthropic", model: "claude-sonnet-5-5", apiKey: dummyKey, baseURL },
    openaiCompatible: { factory: "openaiCompatible", model: "gpt-6.2-sol", apiKey: dummyKey, baseURL },
  };
  return {
    home,
    env,
    adapter(client, model) {
      const { factory, ...options } = adapters[client];
      return { factory, options: { ...options, model: model ?? options.model } };
    },
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
