// The client's side of the protocol. It is the only file that loads the SDK.

import type { Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { z } from "zod";
import { setupError } from "../failures.js";
import { lenient } from "../json.js";
import { SERVER_NAME, type ServedTools } from "../tools/serve.js";
import { stdioBridge } from "./bridge.js";

export interface SessionTerms {
  cwd: string;
  prompt: string;
  /** Undefined if there are none, or if the agent's own settings name the server. */
  tools?: ServedTools;
  /** Chosen among those that the agent offers. Undefined leaves its own setting. */
  model?: string;
  effort?: string;
  /** Without `effort`, the first of these that the agent offers is chosen. */
  usualEfforts?: readonly unknown[];
  /** Whether a tool of this kind, such as `edit` or `execute`, may run. */
  permits(kind: string | undefined): boolean;
}

export interface Session {
  /** Takes a request or a response of the agent's. */
  receive(message: unknown): void;
  /** Opens the session and sends the prompt. It gives the agent's result, or rejects with its error. */
  run(onPrompt: () => void): Promise<unknown>;
  cancel(): void;
  close(): void;
}

const choice = z.object({ value: z.string() });
const settingsSchema = z.object({
  configOptions: z.array(
    lenient(
      z.object({
        id: z.string(),
        category: lenient(z.string()),
        options: z.array(z.union([choice, z.object({ options: z.array(choice) })])),
      }),
    ),
  ),
});

const CATEGORIES = { model: "model", effort: "thought_level" } as const;

/** What to set, if anything. It throws if the agent cannot be given what was asked for. */
function choose(
  offer: unknown,
  name: keyof typeof CATEGORIES,
  terms: SessionTerms,
): { configId: string; value: string } | undefined {
  const settings = settingsSchema.safeParse(offer).data?.configOptions ?? [];
  const setting = settings.find((one) => one?.category === CATEGORIES[name] || one?.id === name);
  const values = (setting?.options ?? [])
    .flatMap((one) => ("value" in one ? [one] : one.options))
    .map((one) => one.value);
  const asked = terms[name];
  const wanted = asked === undefined && name === "effort" ? (terms.usualEfforts ?? []) : [asked];
  const [value] = wanted.flatMap((one) => values.filter((offered) => offered === one));
  if (setting && value !== undefined) return { configId: setting.id, value };
  if (asked === undefined) return undefined;
  if (!setting) throw setupError(`it offers no choice of ${name} here. Leave out "${name}".`);
  throw setupError(`it has no ${name} "${asked}". Choose one of: ${values.slice(0, 30).join(", ")}.`);
}

function toolServer(tools: ServedTools, { agentCapabilities }: acp.InitializeResponse): acp.McpServer {
  if (!agentCapabilities?.mcpCapabilities?.http) return { name: SERVER_NAME, ...stdioBridge(tools) };
  const headers = [{ name: "Authorization", value: `Bearer ${tools.token}` }];
  return { type: "http", name: SERVER_NAME, url: tools.url, headers };
}

/** Only this one call is allowed, since the agent would save a lasting choice in the user's settings. */
function answer({ options }: acp.RequestPermissionRequest, isAllowed: boolean): acp.RequestPermissionResponse {
  const chosen = options.find(({ kind }) => kind === (isAllowed ? "allow_once" : "reject_once"));
  return { outcome: chosen ? { outcome: "selected", optionId: chosen.optionId } : { outcome: "cancelled" } };
}

async function open(agent: acp.ClientContext, terms: SessionTerms): Promise<string> {
  // No file system and no terminal are offered, so the agent cannot ask this process to act for it.
  const greeting = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
  if (greeting?.protocolVersion !== acp.PROTOCOL_VERSION) {
    throw setupError(
      `it does not speak version ${acp.PROTOCOL_VERSION} of the Agent Client Protocol. Check its command.`,
    );
  }
  const mcpServers = terms.tools ? [toolServer(terms.tools, greeting)] : [];
  const opened = await agent.request("session/new", { cwd: terms.cwd, mcpServers });
  const { sessionId } = opened;
  let offer: unknown = opened;
  // The levels of effort depend on the model.
  for (const name of ["model", "effort"] as const) {
    const chosen = choose(offer, name, terms);
    if (chosen) offer = await agent.request("session/set_config_option", { sessionId, ...chosen });
  }
  return sessionId;
}

/** Speaks to an agent whose standard input is `stdin`. */
export function connect(stdin: Writable, terms: SessionTerms): Session {
  const incoming = new TransformStream<acp.AnyMessage, acp.AnyMessage>();
  const writer = incoming.writable.getWriter();
  const outgoing = new WritableStream<acp.AnyMessage>({
    write: (message) => void (stdin.writable && stdin.write(`${JSON.stringify(message)}\n`)),
  });
  let sessionId: string | undefined;
  let isCancelled = false;
  const connection = acp
    .client({ name: SERVER_NAME })
    .onRequest("session/request_permission", ({ params }) =>
      isCancelled
        ? { outcome: { outcome: "cancelled" } }
        : answer(params, terms.permits(params.toolCall.kind ?? undefined)),
    )
    .connect({ readable: incoming.readable, writable: outgoing });
  return {
    receive: (message) => void writer.write(message as acp.AnyMessage).catch(() => {}),
    async run(onPrompt) {
      sessionId = await open(connection.agent, terms);
      if (isCancelled) return { stopReason: "cancelled" };
      onPrompt();
      return connection.agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: terms.prompt }] });
    },
    cancel() {
      isCancelled = true;
      if (sessionId !== undefined) connection.agent.notify("session/cancel", { sessionId }).catch(() => {});
    },
    close: () => connection.close(),
  };
}
