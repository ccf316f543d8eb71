// An Ollama server, found as its own command finds it.

import type { Agent } from "@espalier/tool-context";
import { findProgram } from "@espalier/workspace";
import { z } from "zod";
import { setupError } from "../failures.js";
import type { Environment } from "../options.js";
import { boundedFetch } from "./fetch.js";
import { compatibleAgent } from "./providers.js";

const LIST_TIMEOUT_MS = 10_000;

/** OLLAMA_HOST may lack the scheme, the host or the port, and may be the address that the server listens on. */
export function ollamaUrl(given = ""): string {
  const host = given.trim();
  const hasScheme = host.includes("://");
  const text = hasScheme ? host : `http://${host.replace(/^(?=:\d+$|$)/, "127.0.0.1")}`;
  if (!URL.canParse(text)) throw setupError("OLLAMA_HOST is not an address. Write it as HOST:PORT.");
  const url = new URL(text);
  if (!hasScheme && !/:\d+(\/|$)/.test(host)) url.port = "11434";
  if (["0.0.0.0", "[::]"].includes(url.hostname)) url.hostname = "127.0.0.1";
  return `${url.href.replace(/(\/v1)?\/*$/, "")}/v1`;
}

const listSchema = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

async function modelsAt(url: string): Promise<string[]> {
  try {
    const response = await boundedFetch(`${url}/models`, { signal: AbortSignal.timeout(LIST_TIMEOUT_MS) });
    return (listSchema.parse(await response.json()).data ?? []).map(({ id }) => id);
  } catch (cause) {
    throw setupError(
      `Ollama does not answer at ${new URL(url).origin}. Run "ollama serve", or set OLLAMA_HOST.`,
      cause,
    );
  }
}

/** No server is asked on a machine that shows no sign of having one. */
export async function ollamaModels(env: Environment): Promise<string[]> {
  const { OLLAMA_HOST: host, PATH: path } = { ...process.env, ...env };
  return host || findProgram("ollama", { path }) ? modelsAt(ollamaUrl(host)) : [];
}

export function ollamaAgent(name: string, env: Environment): Agent {
  const baseURL = ollamaUrl({ ...process.env, ...env }.OLLAMA_HOST);
  const model = name.replace(/:latest$/, "");
  const keyFix = 'For a cloud model, run "ollama signin".';
  const agent = compatibleAgent({ model, baseURL, id: `ollama:${model}` }, { keyFix, needsKey: false });
  const preflight = agent.preflight;
  agent.preflight = async (options) => {
    const models = (await modelsAt(baseURL)).map((id) => id.toLowerCase().replace(/:latest$/, ""));
    if (!models.includes(model.toLowerCase()))
      throw setupError(`Ollama has no model ${model}. Run: ollama pull ${model}`);
    await preflight?.(options);
  };
  return agent;
}
