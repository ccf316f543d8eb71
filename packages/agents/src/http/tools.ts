import { AgentError, type AgentRequest, type Tool } from "@espalier/tool-context";
import { type ZodType, z } from "zod";
import { isRecord } from "../json.js";
import { leaseWorktree, reportProgress, type Worktree } from "../request.js";
import { plainTool } from "../schema/dialects.js";
import type { JsonSchema } from "../schema/json-schema.js";
import { promptWithSchema, toWire } from "../schema/wire.js";
import { type CommandContext, DEFAULT_TIMEOUT_SECONDS, runShell, searchFiles } from "./commands.js";
import { listFolder, MAX_RESULT, readLines, replaceText, ToolProblem, writeText } from "./files.js";

export const REPLY_TOOL = "reply";

export interface ToolDeclaration {
  description: string;
  schema: JsonSchema;
  strict?: boolean;
}

export interface ToolResult {
  text: string;
  isError: boolean;
}

export interface Toolbox {
  declarations: Record<string, ToolDeclaration>;
  /** A mistake of the model's is a result. It rejects only when the call cannot go on, as without a sandbox. */
  run(name: string, input: unknown): Promise<ToolResult>;
}

interface OwnTool {
  description: string;
  input: ZodType;
  edits?: boolean;
  run(context: CommandContext, input: never): Promise<string>;
}

const own = <T>(tool: {
  description: string;
  input: ZodType<T>;
  edits?: boolean;
  run(context: CommandContext, input: T): Promise<string>;
}): OwnTool => tool;

const word = z.string().refine((value) => !value.includes("\0") && value.length < 4096, "is too long or holds a NUL");
const count = z.int().min(1).nullish();

const OWN_TOOLS: Record<string, OwnTool> = {
  read: own({
    description: "Read a text file.",
    input: z.object({ path: word, fromLine: count, lines: count }),
    run: ({ worktree }, input) => readLines(worktree, input),
  }),
  list: own({
    description: "List the files below a folder.",
    input: z.object({ path: word.nullish() }),
    run: ({ worktree }, input) => listFolder(worktree, input),
  }),
  search: own({
    description: "Find lines that match a POSIX extended regex.",
    input: z.object({ pattern: word, path: word.nullish() }),
    run: searchFiles,
  }),
  shell: own({
    description: `Run a command in the project. Timeout: ${DEFAULT_TIMEOUT_SECONDS} s by default.`,
    input: z.object({ command: z.string(), timeoutSeconds: z.number().positive().max(86_400).nullish() }),
    run: runShell,
  }),
  edit: own({
    description: "Replace text that occurs exactly once in a file.",
    input: z.object({ path: word, oldText: z.string().min(1), newText: z.string() }),
    edits: true,
    run: ({ worktree }, input) => replaceText(worktree, input),
  }),
  write: own({
    description: "Create or overwrite a file.",
    input: z.object({ path: word, text: z.string() }),
    edits: true,
    run: ({ worktree }, input) => writeText(worktree, input),
  }),
};

/** Keeps the start and, since failures are reported last, more of the end. */
function capped(text: string): string {
  if (text.length <= MAX_RESULT) return text;
  const [head, tail] = [MAX_RESULT / 4, (MAX_RESULT * 3) / 4 - 100];
  return `${text.slice(0, head)}\n[${text.length - head - tail} characters left out]\n${text.slice(-tail)}`;
}

/** A cut may split a surrogate pair, and providers refuse a request that holds half of one. */
const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, "\uFFFD");

async function parsed(schema: ZodType, input: unknown): Promise<unknown> {
  const { data, error } = await schema.safeParseAsync(input);
  if (error) throw new ToolProblem(z.prettifyError(error));
  return data;
}

/** The tool gets its input as the model wrote it, once that is known to be valid, so no transform runs on it twice. */
async function runTaskTool(tool: Tool, input: unknown): Promise<string> {
  await parsed(tool.input, input);
  try {
    const result = await tool.execute(input);
    return typeof result === "string" ? result : (JSON.stringify(result) ?? "Done.");
  } catch (error) {
    throw new ToolProblem(error instanceof Error ? error.message : String(error));
  }
}

function declare({ description, input }: Pick<Tool, "description" | "input">): ToolDeclaration & {
  unwrap(input: unknown): unknown;
} {
  const wire = toWire(input, plainTool);
  if (wire) return { description, ...wire };
  return {
    description: promptWithSchema(`${description}\nIts input goes in "value".`, input),
    schema: { type: "object", properties: { value: {} }, required: ["value"] },
    unwrap: (value) => (isRecord(value) ? value.value : value),
  };
}

function checkNames(tools: Record<string, Tool>): void {
  const taken = [...Object.keys(OWN_TOOLS), REPLY_TOOL];
  const name = Object.keys(tools).find((name) => taken.includes(name) || !/^[\w-]{1,64}$/.test(name));
  if (name === undefined) return;
  const message = `A tool cannot be named "${name}". Use up to 64 letters, digits, _ or -, and none of ${taken.join(", ")}.`;
  throw new AgentError({ kind: "fatal", code: "invalid_tool", message });
}

const isFileError = (error: unknown): error is Error => error instanceof Error && "syscall" in error;

/** The agent's own tools and the task's. The worktree is leased when one of the former first runs. */
export function createToolbox(request: AgentRequest, { apiKey }: { apiKey: string | undefined }): Toolbox {
  checkNames(request.tools);
  const ownTools = new Map(Object.entries(OWN_TOOLS).filter(([, tool]) => !tool.edits || request.edits !== false));
  const declared = new Map(
    [...ownTools, ...Object.entries(request.tools)].map(([name, tool]) => [name, declare(tool)]),
  );
  let worktree: Worktree | undefined;

  async function execute(name: string, wireInput: unknown): Promise<string> {
    const declaration = declared.get(name);
    if (!declaration) throw new ToolProblem(`There is no tool named ${name}.`);
    const input = declaration.unwrap(wireInput);
    const tool = ownTools.get(name);
    const subject = tool && isRecord(input) ? (input.command ?? input.pattern ?? input.path ?? "") : "";
    reportProgress(request, `${name} ${subject}`);
    if (!tool) return runTaskTool(request.tools[name] as Tool, input);
    const valid = await parsed(tool.input, input);
    worktree ??= await leaseWorktree(request);
    return tool.run({ request, worktree, apiKey }, valid as never).catch((error: unknown) => {
      throw isFileError(error) ? new ToolProblem(error.message) : error;
    });
  }

  return {
    declarations: Object.fromEntries(declared),
    async run(name, input) {
      try {
        return { text: wellFormed(capped(await execute(name, input))) || "[empty]", isError: false };
      } catch (error) {
        if (!(error instanceof ToolProblem)) throw error;
        return { text: wellFormed(capped(error.message)) || "It failed.", isError: true };
      }
    },
  };
}
