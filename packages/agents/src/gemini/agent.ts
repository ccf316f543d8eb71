import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Agent } from "@espalier/tool-context";
import { z } from "zod";
import type { Problem } from "../acp/failures.js";
import { ifReadable, type Preset, type PresetOptions, presetAgent, presetShape, SYSTEM_PROMPT } from "../acp/preset.js";
import { settingAt, writeFiles } from "../acp/settings.js";
import { followFile, withLinkedFiles } from "../cli/files.js";
import { failure, verdicts } from "../failures.js";
import { checkOptions } from "../options.js";
import { listPrice, type Price } from "../price.js";
import { requireProgram } from "../programs.js";
import { SERVER_NAME, withToolAccess } from "../tools/serve.js";
import { GeminiMeter } from "./meter.js";
import { callSettings, defaultModel, type GeminiEffort, logVariables, type UserSetUp, userSetUp } from "./settings.js";

export interface GeminiCliOptions extends PresetOptions {
  /** A model's name, or `auto`, `pro`, `flash` or `flash-lite`. Default: the user's own setting. */
  model?: string;
  /** How long the model thinks. Default: the user's own setting. */
  effort?: GeminiEffort;
}

const INSTALL_FIX = "Install Gemini CLI: npm install -g @google/gemini-cli";
const LOGIN_FIX = 'Run "gemini" and log in, or set GEMINI_API_KEY.';
const LOGIN_FILES = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];
/** Each stands for models that the list has. */
const ALIASES = /^(auto(-gemini-[\d.]+)?|pro|flash|flash-lite)$/;

/** A key or a token in the system's keyring cannot be seen from here, so a user who chose a login is taken to have it. */
function hasLogin({ env, userHome, settings, authType }: UserSetUp): boolean {
  if (authType === "gemini-api-key") {
    return Boolean(env.GEMINI_API_KEY || settingAt(settings, "security", "auth", "selectedType"));
  }
  const elsewhere =
    env.GEMINI_FORCE_ENCRYPTED_FILE_STORAGE || env.GOOGLE_APPLICATION_CREDENTIALS || env.GOOGLE_CLOUD_ACCESS_TOKEN;
  return authType !== "oauth-personal" || Boolean(elsewhere) || existsSync(join(userHome, "oauth_creds.json"));
}

/** With a login that no longer works, it asks for a new one on its standard output. */
const problemInLine = (line: string): Problem | undefined =>
  /visit the following URL|authorization code/i.test(line)
    ? { verdict: verdicts.auth, detail: "its login has expired." }
    : undefined;

function listedPrice(model: string, { env, authType }: UserSetUp): Price | undefined {
  const gateway = authType === "vertex-ai" ? env.GOOGLE_VERTEX_BASE_URL : env.GOOGLE_GEMINI_BASE_URL;
  const url = authType === "oauth-personal" ? undefined : gateway;
  // A Google login reaches this model under an older name.
  return listPrice(model === "gemini-3-flash" ? "gemini-3.5-flash" : model, url ? { url } : { provider: "google" });
}

/** Gemini CLI, as a child process for each call, in a private home that shares only the user's login. */
export function geminiCli(options: GeminiCliOptions = {}): Agent {
  checkOptions("geminiCli", { ...presetShape, effort: z.enum(["low", "medium", "high"]).optional() }, options);
  const user = (): UserSetUp => userSetUp(options.env);
  const model = options.model ?? ifReadable(() => defaultModel(user())) ?? "auto";
  const id = `gemini-cli:${model}`;
  const locate = (setUp: UserSetUp): string => {
    const command = requireProgram(options.command ?? "gemini", { env: setUp.env, fix: INSTALL_FIX });
    if (hasLogin(setUp)) return command;
    throw failure(verdicts.auth, { agent: id, detail: "it is not logged in.", loginFix: LOGIN_FIX });
  };
  const preset: Preset = {
    id,
    loginFix: LOGIN_FIX,
    price: () => options.price ?? listedPrice(ALIASES.test(model) ? "gemini-2.5-pro" : model, user()),
    secrets() {
      const { env, userHome } = user();
      const keys = [env.GEMINI_API_KEY, env.GOOGLE_API_KEY].filter(Boolean);
      return { keys, keyFiles: [userHome, env.GOOGLE_APPLICATION_CREDENTIALS ?? []].flat() };
    },
    addedInput: "wait_for_previous",
    preflight: async () => void locate(user()),
    async start({ request, scratch, tools }, use) {
      const setUp = user();
      const command = locate(setUp);
      const at = (path: string): string => join(scratch.config, path);
      await writeFiles(scratch.config, {
        ".gemini/settings.json": callSettings(setUp, { model, effort: options.effort, tools }),
        "system.md": SYSTEM_PROMPT,
      });
      // It would look for this file in every folder above its own.
      await writeFiles(scratch.temp, { ".gemini/.env": "", ".env": "" });
      const env = {
        ...withToolAccess(setUp.env, tools),
        ...logVariables(at("log")),
        ...{ GEMINI_CLI_HOME: scratch.config, GEMINI_SYSTEM_MD: at("system.md"), TMPDIR: scratch.temp },
        ...{ GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true", NO_BROWSER: "true" },
      };
      const args = ["--acp", `--model=${model}`, `--allowed-mcp-server-names=${SERVER_NAME}`];
      const priceOf = (called: string): Price | undefined => options.price ?? listedPrice(called, setUp);
      const meter = new GeminiMeter({ request, newLines: followFile(at("log")), priceOf });
      return withLinkedFiles(LOGIN_FILES, { home: at(".gemini"), userHome: setUp.userHome }, () =>
        use({ command, args, env, meter, problemInLine }),
      );
    },
  };
  return presetAgent(preset, options);
}
