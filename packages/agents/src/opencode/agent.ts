import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Agent } from "@espalier/tool-context";
import { LineSplitter } from "@espalier/workspace";
import { ifReadable, type Preset, type PresetOptions, presetAgent, presetShape } from "../acp/preset.js";
import { settingAt, writeFiles } from "../acp/settings.js";
import { query, withScratch } from "../cli/run.js";
import { failure, setupError, verdicts } from "../failures.js";
import { parseJson } from "../json.js";
import { checkOptions, text } from "../options.js";
import type { Price } from "../price.js";
import { requireProgram } from "../programs.js";
import { TOKEN_VARIABLE, withToolAccess } from "../tools/serve.js";
import { OpenCodeMeter } from "./meter.js";
import { pluginSource, reportSchema } from "./plugin.js";
import {
  callConfig,
  callVariables,
  configFiles,
  defaultModel,
  priceOf,
  secretsOf,
  splitModel,
  type UserSetUp,
  userSetUp,
  usualEfforts,
} from "./settings.js";

export interface OpenCodeOptions extends PresetOptions {
  /** `PROVIDER/MODEL`, as `opencode models` lists it. Default: that of the user's configuration, or the last chosen. */
  model?: string;
  /** One of the model's variants, such as `high`. Default: the user's own setting. */
  effort?: string;
}

const INSTALL_FIX = "Install OpenCode: npm install -g opencode-ai";
const LOGIN_FIX = 'Run "opencode auth login", or set the key of the model\'s provider.';
/** Left to itself, OpenCode would send the project to a free model of its makers. */
const NO_MODEL =
  'OpenCode has no model to use. Name one as PROVIDER/MODEL, or choose one in OpenCode. "opencode models" lists them.';

const shape = {
  ...presetShape,
  model: text.regex(/^[^/]+\/./, "must be PROVIDER/MODEL").optional(),
  effort: text.optional(),
};

/** Passes the plugin's reports to the meter while `use` runs. The socket is in a folder that no command can see. */
async function withReports<T>(path: string, meter: OpenCodeMeter, use: () => Promise<T>): Promise<T> {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    const lines = new LineSplitter((line) => {
      const report = reportSchema.safeParse(parseJson(line)).data;
      if (report && meter.take(report, Date.now())) socket.write("y");
    });
    sockets.push(socket.setEncoding("utf8"));
    socket.on("data", (part: string) => lines.push(part)).on("error", () => {});
  });
  await once(server.listen(path), "listening");
  try {
    return await use();
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}

/** OpenCode lists only the models of providers that it has a login or a key for. */
async function requireModel(
  id: string,
  { command, model, user }: { command: string; model: string; user: UserSetUp },
): Promise<void> {
  const { provider, name } = splitModel(model);
  // It would list this one whatever the key, and take seconds to.
  if (settingAt(user.config, "provider", provider, "models", name)) return;
  const { stdout, output } = await withScratch(async ({ config }) => {
    await writeFiles(config, configFiles(callConfig(user, { model })));
    return query({ command, env: { ...user.env, ...callVariables(config) } }, ["models"]);
  }).then((result) => {
    if (result.exitCode === 0) return result;
    throw failure(verdicts.setup, { agent: id, detail: `it does not start. ${INSTALL_FIX}\n${result.output}` });
  });
  const models = stdout.split("\n").filter((line) => line.startsWith(`${provider}/`));
  if (models.includes(model)) return;
  if (models.length > 0)
    throw setupError(`${id}: it has no such model. Choose one of: ${models.slice(0, 30).join(", ")}.`);
  throw failure(verdicts.auth, {
    agent: id,
    detail: `it is not logged in to ${provider}.\n${output}`,
    loginFix: LOGIN_FIX,
  });
}

/** OpenCode, as a child process for each call, with a private configuration that shares only the user's provider. */
export function openCode(options: OpenCodeOptions = {}): Agent {
  checkOptions("openCode", shape, options);
  const setUp = (): UserSetUp => userSetUp(options.env);
  const chosen = options.model ?? ifReadable(() => defaultModel(setUp()));
  const id = chosen ? `opencode:${chosen}` : "opencode";
  const locate = (): { command: string; model: string; user: UserSetUp } => {
    const user = setUp();
    const command = requireProgram(options.command ?? "opencode", { env: user.env, fix: INSTALL_FIX });
    if (!chosen) throw setupError(NO_MODEL);
    return { command, model: chosen, user };
  };
  const preset: Preset = {
    id,
    loginFix: LOGIN_FIX,
    price: () => options.price ?? priceOf(setUp(), chosen ?? locate().model),
    secrets: () => secretsOf(setUp()),
    preflight: async () => requireModel(id, locate()),
    async start({ request, scratch, tools }, use) {
      const { command, model, user } = locate();
      const [plugin, socket] = [join(scratch.config, "plugin.js"), join(scratch.config, "s")];
      const config = callConfig(user, { model, plugin });
      await writeFiles(scratch.config, { ...configFiles(config), "plugin.js": pluginSource(socket) });
      const env = {
        ...withToolAccess(user.env, tools),
        ...callVariables(scratch.config),
        [TOKEN_VARIABLE]: undefined,
        TMPDIR: scratch.temp,
        // It serves its whole API on loopback, by default to anyone.
        OPENCODE_SERVER_PASSWORD: randomBytes(32).toString("hex"),
      };
      const args = ["acp", "--hostname=127.0.0.1", "--mdns=false"];
      const price = (called: string): Price | undefined => options.price ?? priceOf(user, called);
      const meter = new OpenCodeMeter({ request, priceOf: price });
      const choices = { model, effort: options.effort, usualEfforts: usualEfforts(user, model) };
      return withReports(socket, meter, () => use({ command, args, env, meter, session: { tools, ...choices } }));
    },
  };
  return presetAgent(preset, options);
}
