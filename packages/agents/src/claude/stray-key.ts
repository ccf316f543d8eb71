// Without a terminal, Claude Code bills ANTHROPIC_API_KEY although a subscription is logged in. In one, it asks first.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { homeOf } from "../cli/environment.js";
import { lenient, parseJson } from "../json.js";
import type { Environment } from "../options.js";

const endings = lenient(z.array(z.string()));
const answersSchema = z.object({ customApiKeyResponses: z.object({ approved: endings, rejected: endings }) });

/** What the user said when Claude Code asked whether to use this key. It remembers a key by its end. */
function answerFor(key: string, env: Environment): "approved" | "rejected" | undefined {
  try {
    const state = parseJson(readFileSync(join(env.CLAUDE_CONFIG_DIR || homeOf(env), ".claude.json"), "utf8"));
    const answers = answersSchema.parse(state).customApiKeyResponses;
    return (["approved", "rejected"] as const).find((answer) => answers[answer]?.includes(key.trim().slice(-20)));
  } catch {
    return undefined;
  }
}

/**
 * Whether nothing shows that the key in `env` is meant for Claude Code. A key beside a gateway's address is taken to be
 * that gateway's, which must not be sent a subscription's token in its place.
 */
export function hasStrayKey(env: Environment, chosen: Environment): boolean {
  const { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: url } = env;
  if (!key || chosen.ANTHROPIC_API_KEY) return false;
  const answer = answerFor(key, env);
  return answer ? answer === "rejected" : !url || /^https:\/\/api\.anthropic\.com(\/|$)/.test(url);
}
