// Servers of the Chat Completions API disagree on parts of it. Each says what it refuses, at no cost, whatever gateway
// stands before it. So a request is amended by the refusal, and not by the server's address.

import { boundedFetch } from "./fetch.js";

interface ChatBody {
  messages: { role: string; [field: string]: unknown }[];
  [field: string]: unknown;
}

interface Amendment {
  isAskedBy(refusal: string): boolean;
  apply(body: ChatBody): ChatBody;
}

const forbids =
  (field: string) =>
  (refusal: string): boolean =>
    refusal.includes(field) && /unsupported|not (supported|permitted|allowed)|extra_forbidden/i.test(refusal);

const AMENDMENTS: Amendment[] = [
  // OpenAI's reasoning models.
  {
    isAskedBy: (refusal) => refusal.includes("Use 'max_completion_tokens' instead"),
    apply: ({ max_tokens, ...rest }) => ({ ...rest, max_completion_tokens: max_tokens }),
  },
  // Groq and Cerebras. DeepSeek and Kimi refuse a request without it.
  {
    isAskedBy: forbids("reasoning_content"),
    apply: (body) => ({ ...body, messages: body.messages.map(({ reasoning_content: _, ...message }) => message) }),
  },
  // Mistral, which reports usage unasked.
  { isAskedBy: forbids("stream_options"), apply: ({ stream_options: _, ...rest }) => rest },
  // Mistral's models, also under vLLM.
  {
    isAskedBy: (refusal) => refusal.includes("Unexpected role 'user' after role 'tool'"),
    apply: (body) => ({
      ...body,
      messages: body.messages.flatMap((message, at) =>
        message.role === "user" && body.messages[at - 1]?.role === "tool"
          ? [{ role: "assistant", content: "I have the results." }, message]
          : message,
      ),
    }),
  },
];

/** A `fetch` for one conversation. It makes each amendment that is asked for, from then on. */
export function amendingFetch(): typeof fetch {
  const made: Amendment[] = [];
  const amended = (body: unknown): string =>
    JSON.stringify(made.reduce((next, { apply }) => apply(next), JSON.parse(String(body))));
  return async (input, init) => {
    for (;;) {
      const response = await boundedFetch(input, made.length > 0 ? { ...init, body: amended(init?.body) } : init);
      const refusal = [400, 422].includes(response.status) ? await response.clone().text() : "";
      const asked = AMENDMENTS.filter((amendment) => !made.includes(amendment) && amendment.isAskedBy(refusal));
      if (asked.length === 0) return response;
      made.push(...asked);
    }
  };
}
