// Ollama fits a conversation into its context window by removing messages from the front, and says nothing. It keeps only
// system messages and the last one. If those are still too long, it may cut them as well.

import type { ModelMessage } from "ai";
import type { ModelStep } from "./model-step.js";

export const OLLAMA_FIX = "Ollama's context window is full. Start it with a larger one: OLLAMA_CONTEXT_LENGTH=64000";

/** Tokenizers first split a text about like this, so it has at least about one token for each piece. */
const PIECES = /[^\s\p{L}\p{N}]?\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+/gu;
const MARGIN = 0.9;
/** No context window is so small that less than this could be a full one. */
const LEAST_WINDOW = 1000;
const HOSTED_FAMILIES = /claude|gpt-\d|gemini/;

function leastTokens({ content }: ModelMessage): number[] {
  const texts =
    typeof content === "string"
      ? [content]
      : content.flatMap((part) =>
          part.type === "tool-result" && "value" in part.output ? `${part.output.value}` : [],
        );
  return texts.map((text) => Math.floor((text.match(PIECES)?.length ?? 0) * MARGIN));
}

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** Tells from the input that a server reports whether the model saw what was sent. */
export class TruncationWatch {
  /** Once true, the task goes in a system message. */
  protectsTask = false;
  isOllama = false;
  wasFull = false;
  private previous: { input: number; last: ModelMessage; wasProtected: boolean } | undefined;

  constructor(private readonly modelId: string) {}

  /** Ollama is known from its first answer. Behind a gateway it is known only by an input that falls short. */
  review(
    { counts, isOllama }: ModelStep,
    { messages, hasAllTools }: { messages: ModelMessage[]; hasAllTools: boolean },
  ): "task_seen" | "task_dropped" | "task_cut" {
    const wasProtected = this.protectsTask;
    this.isOllama ||= isOllama === true;
    this.protectsTask ||= this.isOllama;
    if (!counts || (!this.isOllama && HOSTED_FAMILIES.test(this.modelId))) return "task_seen";
    const input = counts.input + counts.read;
    const [task, last] = [messages[0], messages.at(-1)] as [ModelMessage, ModelMessage];
    const added = last === task ? [] : leastTokens(last);
    const { previous } = this;
    // If only an answer and its results were added, the input must have grown by those results. A system message is
    // another matter, since it takes the place of the model's own.
    const isAlike = previous?.wasProtected === wasProtected && hasAllTools;
    const onlyGrew = isAlike && last.role === "tool" && messages.at(-3) === previous.last;
    const fellShort = onlyGrew && input !== previous.input && input < previous.input + sum(added);
    const isCut = this.isOllama && input < sum(leastTokens(task)) + (added.at(-1) ?? 0);
    this.previous = { input, last, wasProtected };
    this.wasFull ||= this.isOllama && (fellShort || isCut);
    if (isCut) return "task_cut";
    if (wasProtected || !fellShort || input < LEAST_WINDOW) return "task_seen";
    this.protectsTask = true;
    return "task_dropped";
  }
}

/** The conversation with its task as the system message. Some templates refuse one without a user's message. */
export function withProtectedTask([task, ...rest]: ModelMessage[]): { system: string; messages: ModelMessage[] } {
  const pointer: ModelMessage = { role: "user", content: "Do the task that the system message gives you." };
  return { system: String(task?.content), messages: [pointer, ...rest] };
}
