// `doctor --call`: one tiny real call of each agent, which uses a tool and runs a command.

import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Agent, AgentRequest, Usage } from "@espalier/tool-context";
import { totalTokens } from "@espalier/tool-context";
import { callWithRetries, sandboxSetting } from "@espalier/trellis-runtime/internal";
import { compact, dollars } from "@espalier/trellis-runtime/projection";
import { makeScratch } from "@espalier/workspace";
import { z } from "zod";
import { shellLine } from "../display/format.js";
import { printNote } from "../display/terminal.js";
import type { Cast } from "../project/cast.js";
import type { Config } from "../project/config.js";
import { playersOf } from "./doctor-agents.js";

const PROMPT = `This is a test of your set-up. Do these three things, and nothing else.
1. Run this shell command: sh probe.sh
2. Call the tool get_word.
3. Reply with the word that it gave.`;

/** Room for a few requests of an agent CLI, whose own instructions are long. */
const MAX_TOKENS = 150_000;
const TIMEOUT_MINUTES = 3;

type Terms = Required<Pick<AgentRequest, "sandbox" | "signal" | "onUsage">>;

/** Rejects with what went wrong. `folder` is empty, and only its subfolder `work` is the agent's to write in. */
async function tryOut(agent: Agent, folder: string, terms: Terms): Promise<void> {
  const [work, outside] = [join(folder, "work"), join(folder, "outside")];
  await mkdir(work);
  const script = [`${shellLine(["touch", outside])} 2>/dev/null`, "echo ran > ran", "echo The command ran."];
  await writeFile(join(work, "probe.sh"), `${script.join("\n")}\n`);
  const word = randomBytes(4).toString("hex");
  let wasAsked = false;
  const execute = async (): Promise<string> => {
    wasAsked = true;
    return word;
  };
  const reply = await callWithRetries(agent, {
    ...terms,
    prompt: PROMPT,
    schema: z.object({ word: z.string() }),
    tools: { get_word: { description: "Gives the word to reply with.", input: z.object({}), execute } },
    task: { runId: "doctor", id: "call", iteration: 0, meta: {} },
    workspace: async () => work,
    edits: false,
    budget: { tokens: MAX_TOKENS },
  });
  const said = JSON.stringify(reply.output) ?? reply.text ?? "";
  const faults = [
    !existsSync(join(work, "ran")) && "ran no command",
    terms.sandbox && existsSync(outside) && "ran its command outside any sandbox",
    wasAsked ? !said.includes(word) && "did not pass on the tool's result" : "did not call the tool",
  ].filter(Boolean);
  if (faults.length > 0) {
    throw new Error(
      `it answered, but ${faults.join(", and ")}. Try another model or agent. It said: ${said.slice(0, 200)}`,
    );
  }
}

function describeSpend(usage: Usage | undefined): string {
  if (!usage) return "no usage reported";
  return `${compact(totalTokens(usage))} tokens, ${usage.usd === undefined ? "no known price" : dollars(usage.usd)}`;
}

async function callOne(
  agent: Agent,
  { config, interrupt }: { config: Config; interrupt: AbortSignal },
): Promise<{ ok: boolean; detail: string }> {
  const [folder, started] = [await makeScratch(), performance.now()];
  const timeout = AbortSignal.timeout(TIMEOUT_MINUTES * 60_000);
  let usage: Usage | undefined;
  const terms: Terms = {
    sandbox: sandboxSetting(config.sandbox),
    signal: AbortSignal.any([interrupt, timeout]),
    onUsage: (total) => {
      usage = total;
    },
  };
  try {
    await agent.preflight?.({ sandbox: terms.sandbox });
    await tryOut(agent, folder, terms);
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    const command = terms.sandbox ? "a sandboxed command" : "a command";
    return { ok: true, detail: `used a tool and ran ${command} in ${seconds} s (${describeSpend(usage)})` };
  } catch (error) {
    const message = timeout.aborted ? `it gave no answer in ${TIMEOUT_MINUTES} minutes.` : (error as Error).message;
    return { ok: false, detail: message.replace(`${agent.id}: `, "") + (usage ? ` (${describeSpend(usage)})` : "") };
  } finally {
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }
}

/** Calls each agent of the cast once, all at the same time. */
export function callAgents(
  cast: Cast,
  options: { config: Config; interrupt: AbortSignal },
): Promise<{ name: string; ok: boolean; detail: string }[]> {
  const players = playersOf(cast);
  printNote(
    `Calling ${players.map(({ agent }) => agent.id).join(", ")}. Each call may use ${compact(MAX_TOKENS)} tokens at most.`,
  );
  return Promise.all(
    players.map(async ({ agent, roles }) => {
      const { ok, detail } = await callOne(agent, options);
      return { name: "call", ok, detail: `${agent.id} (${roles.join(", ")}): ${detail}` };
    }),
  );
}
