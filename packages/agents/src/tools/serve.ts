import type { AgentRequest, Tool } from "@espalier/tool-context";
import type { Toolbox } from "../http/tools.js";
import type { Environment } from "../options.js";
import { reportProgress } from "../request.js";
import { mapValues } from "../schema/json-schema.js";
import { checkToolNames, declareTool, runTaskTool, TASK_ENDED, toolResult } from "./task-tools.js";

export const SERVER_NAME = "espalier";
/** The name marks it as a secret, so it is taken out of the environment of a model's commands. */
export const TOKEN_VARIABLE = "ESPALIER_MCP_TOKEN";
/** The longest delay that a JavaScript timer takes, about 24 days. The task's own timeout is what ends a tool. */
export const TOOL_TIMEOUT_MS = 2_147_000_000;

/** Claude Code would save a longer result in the user's home folder, and show the model only its first lines. */
export const CLI_RESULT_LENGTH = 48_000;

/** Where a child process finds the task's tools. */
export interface ServedTools {
  url: string;
  token: string;
  names: string[];
  /** True once the process has asked what the tools are. */
  wasListed(): boolean;
}

/** Serves a toolbox while `use` runs. */
export async function withServedToolbox<T>(
  toolbox: Toolbox,
  maxResultLength: number,
  use: (tools: ServedTools) => Promise<T>,
): Promise<T> {
  const { startToolServer } = await import("./mcp-server.js");
  const { close, ...served } = await startToolServer(toolbox, maxResultLength);
  try {
    return await use({ ...served, names: Object.keys(toolbox.declarations) });
  } finally {
    await close();
  }
}

function taskToolbox(request: AgentRequest, maxLength: number): Toolbox {
  const declarations = mapValues(request.tools, declareTool);
  return {
    declarations,
    async run(name, input) {
      if (request.signal.aborted) return TASK_ENDED;
      reportProgress(request, name);
      return runTaskTool(request.tools[name] as Tool, declarations[name]?.unwrap(input)).then(
        (text) => toolResult(text, { isError: false, maxLength }),
        (problem: Error) => toolResult(problem.message, { isError: true, maxLength }),
      );
    },
  };
}

/** Serves the task's tools while `use` runs. For a task with none it starts nothing, and does not load the SDK. */
export async function withServedTools<T>(
  request: AgentRequest,
  maxResultLength: number,
  use: (tools: ServedTools | undefined) => Promise<T>,
): Promise<T> {
  if (Object.keys(request.tools).length === 0) return use(undefined);
  checkToolNames(request.tools);
  return withServedToolbox(taskToolbox(request, maxResultLength), maxResultLength, use);
}

/** `env` with the token. Loopback is exempted from any proxy, which could not reach the server and would see the token. */
export function withToolAccess(env: Environment, tools: ServedTools | undefined): Environment {
  if (!tools) return env;
  const hasProxy = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name) && env[name]);
  const exempt = (list: string | undefined): string =>
    list === "*" ? list : [list, "127.0.0.1"].filter(Boolean).join(",");
  const direct = { NO_PROXY: exempt(env.NO_PROXY ?? env.no_proxy), no_proxy: exempt(env.no_proxy ?? env.NO_PROXY) };
  return { ...env, ...(hasProxy && direct), [TOKEN_VARIABLE]: tools.token };
}
