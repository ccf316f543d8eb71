import type { AgentRequest, Tool } from "@espalier/tool-context";
import { type ZodType, z } from "zod";
import { firstString, isRecord } from "../json.js";
import { leaseWorktree, reportProgress, type Worktree } from "../request.js";
import type { JsonSchema } from "../schema/json-schema.js";
import {
  checkToolNames,
  declareTool,
  parseInput,
  runTaskTool,
  ToolProblem,
  type ToolResult,
  toolResult,
} from "../tools/task-tools.js";
import { type CommandContext, DEFAULT_TIMEOUT_SECONDS, type ModelSecrets, runShell, searchFiles } from "./commands.js";
import { withFiles } from "./disk.js";
import { listFolder, MAX_RESULT, readLines, replaceText, writeText } from "./files.js";

export const REPLY_TOOL = "reply";

export interface ToolDeclaration {
  description: string;
  schema: JsonSchema;
  strict?: boolean;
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
    run: (context, input) => withFiles(context, (files) => readLines(files, input)),
  }),
  list: own({
    description: "List the files below a folder.",
    input: z.object({ path: word.nullish() }),
    run: (context, input) => withFiles(context, (files) => listFolder(files, input)),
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
    run: (context, input) => withFiles(context, (files) => replaceText(files, input)),
  }),
  write: own({
    description: "Create or overwrite a file.",
    input: z.object({ path: word, text: z.string() }),
    edits: true,
    run: (context, input) => withFiles(context, (files) => writeText(files, input)),
  }),
};

/** The task's tools by the names that the model sees. One named like a tool of the agent's own gets a prefix. */
function renamed(tools: Record<string, Tool>): Map<string, Tool> {
  const offered = new Map<string, Tool>();
  for (const [name, tool] of Object.entries(tools)) {
    if (name !== REPLY_TOOL && !Object.hasOwn(OWN_TOOLS, name)) {
      offered.set(name, tool);
      continue;
    }
    let alias = `task_${name}`;
    while (Object.hasOwn(tools, alias)) alias += "_";
    const description = `The task calls this tool "${name}". ${tool.description}`;
    offered.set(alias, { description, input: tool.input, execute: (args) => tool.execute(args) });
  }
  return offered;
}

/** Rejects as soon as the signal fires, even if `work` ignores it. */
function untilAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    if (signal.aborted) abort();
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

const isFileError = (error: unknown): error is Error => error instanceof Error && "syscall" in error;

/** The agent's own tools and the task's. The worktree is leased when one of the former first runs. */
export function createToolbox(request: AgentRequest, secrets: ModelSecrets): Toolbox {
  checkToolNames(request.tools);
  const taskTools = renamed(request.tools);
  const ownTools = new Map(Object.entries(OWN_TOOLS).filter(([, tool]) => !tool.edits || request.edits !== false));
  const declared = new Map([...ownTools, ...taskTools].map(([name, tool]) => [name, declareTool(tool)]));
  let worktree: Worktree | undefined;

  async function execute(name: string, wireInput: unknown): Promise<string> {
    const declaration = declared.get(name);
    if (!declaration) throw new ToolProblem(`There is no tool named ${name}.`);
    const input = declaration.unwrap(wireInput);
    const tool = ownTools.get(name);
    const subject = tool && isRecord(input) ? firstString(input.command, input.pattern, input.path) : "";
    reportProgress(request, `${name} ${subject}`);
    if (!tool) return untilAborted(request.signal, runTaskTool(taskTools.get(name) as Tool, input));
    const valid = await parseInput(tool.input, input);
    worktree ??= await leaseWorktree(request);
    return tool.run({ request, worktree, ...secrets }, valid as never).catch((error: unknown) => {
      throw isFileError(error) ? new ToolProblem(error.message) : error;
    });
  }

  return {
    declarations: Object.fromEntries(declared),
    async run(name, input) {
      try {
        return toolResult(await execute(name, input), { isError: false, maxLength: MAX_RESULT });
      } catch (error) {
        if (!(error instanceof ToolProblem)) throw error;
        return toolResult(error.message, { isError: true, maxLength: MAX_RESULT });
      }
    },
  };
}
