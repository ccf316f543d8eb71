// biome-ignore lint/suspicious/noExplicitAny: request bodies and schemas are whatever the client sent
export type Json = any;

export type ClientName = "claude" | "codex" | "gemini" | "opencode" | "anthropic" | "openaiCompatible";

export interface TokenCounts {
  /** Without the cached tokens. */
  input: number;
  cached: number;
  output: number;
  /** The part of the output that was reasoning. Only Gemini's protocol counts it apart. */
  thoughts?: number;
}

export interface HttpFailure {
  status: number;
  message?: string;
  headers?: Record<string, string>;
  /** Merged into the body's `error` object, such as `{ type: "usage_limit_reached", resets_at }`. */
  fields?: Record<string, unknown>;
}

/** What the model does next. Paths are absolute or relative to the agent's folder. */
export type Step = { usage?: Partial<TokenCounts> } & (
  | { shell: string }
  | { read: string }
  /** `oldText` must be whole lines, since Codex patches by line. */
  | { edit: { path: string; oldText: string; newText: string } }
  /** Creates a file. */
  | { write: { path: string; text: string } }
  /** Any offered tool, by the name that the client gave it. */
  | { tool: { name: string; input: unknown } }
  /** A tool that the client may not have offered. */
  | { unoffered: { name: string; input: unknown } }
  /** One of the task's tools, by the name that the task gave it, however the client offers it. */
  | { taskTool: { name: string; input: unknown } }
  /** The structured answer, by whichever means the client asked for it. */
  | { reply: unknown }
  | { text: string }
  | { cutOff: string }
  | { refusal: string }
  | { error: HttpFailure }
  /** Closes the connection partway through the response. */
  | { drop: true }
  /** Never answers. */
  | { hang: true }
);

export interface OfferedTool {
  name: string;
  namespace?: string;
  schema?: Json;
  strict?: boolean;
}

/** One request, in terms that all protocols share. */
export interface Turn {
  client: ClientName;
  model: string;
  /** The text of all user messages, including what the client put around the task's prompt. */
  prompt: string;
  /** The output of each tool step of this conversation so far, oldest first. */
  results: string[];
  /** The names of the tools on offer. */
  tools: string[];
  /** The reply schema, when it came as a schema rather than in the prompt. */
  schema: Json | undefined;
  headers: Record<string, string | string[] | undefined>;
  body: Json;
}

export type Script = (turn: Turn) => Step | Promise<Step>;

export interface ToolCall {
  id: string;
  name: string;
  namespace?: string;
  /** A string goes to a free-form tool. */
  input: unknown;
}

export interface ModelMessage {
  text?: string;
  calls?: ToolCall[];
  stop?: "cut_off" | "refused";
  usage: TokenCounts;
}

export interface Conversation {
  client: ClientName;
  prompt: string;
  results: { id: string; text: string }[];
  tools: OfferedTool[];
  /** The schema that constrains the text of the answer. */
  format?: OfferedTool;
}

export interface Protocol {
  provider: "anthropic" | "openai" | "google";
  read(body: Json): Conversation;
  /** The server-sent events of a streamed answer. */
  events(message: ModelMessage, model: string): Json[];
  /** The body of an answer that is not streamed, for clients that ask for one. */
  whole?(message: ModelMessage, model: string): Json;
  /** The body of an error, where it is not in the form that Anthropic and OpenAI share. */
  error?(failure: HttpFailure): Json;
}
