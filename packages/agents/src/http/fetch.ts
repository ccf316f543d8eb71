import { AnswerTooLarge } from "./failures.js";

/** An event takes about 300 bytes, and a server may send one for each token. */
const MAX_ANSWER_BYTES = 128 * 2 ** 20;
const MAX_ERROR_BYTES = 2 ** 20;

/** A `fetch` whose answers fail past a limit, and whose error pages are cut. The SDK would hold gigabytes of either. */
export const boundedFetch: typeof fetch = async (input, init) => {
  const response = await fetch(input, init);
  let room = response.ok ? MAX_ANSWER_BYTES : MAX_ERROR_BYTES;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      room -= chunk.length;
      if (room >= 0) controller.enqueue(chunk);
      else if (response.ok) controller.error(new AnswerTooLarge());
      else controller.terminate();
    },
  });
  return response.body ? new Response(response.body.pipeThrough(bounded), response) : response;
};

/** Compatible servers take `max_tokens`. A gateway to one of OpenAI's reasoning models refuses it, at no cost. */
export function chatFetch(): typeof fetch {
  let wantsNewName = false;
  return async (input, init) => {
    if (!wantsNewName) {
      const response = await boundedFetch(input, init);
      const refusal = response.status === 400 ? await response.clone().text() : "";
      wantsNewName = refusal.includes("Use 'max_completion_tokens' instead");
      if (!wantsNewName) return response;
    }
    const { max_tokens, ...rest } = JSON.parse(String(init?.body));
    return boundedFetch(input, { ...init, body: JSON.stringify({ ...rest, max_completion_tokens: max_tokens }) });
  };
}
