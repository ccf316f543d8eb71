import type { AgentRequest } from "@espalier/tool-context";
import { z } from "zod";
import { type Cli, query, withScratch } from "../cli/run.js";
import { setupError } from "../failures.js";
import { lenient, parseJson } from "../json.js";

const modelSchema = z.looseObject({ slug: z.string(), visibility: lenient(z.string()), priority: lenient(z.number()) });
export type CatalogueModel = z.infer<typeof modelSchema>;

/** The models that ship with this copy of Codex. */
export async function readCatalogue({ command, env }: Cli, request?: AgentRequest): Promise<CatalogueModel[]> {
  const { stdout, stderr } = await withScratch(({ config }) =>
    query({ command, env: { ...env, CODEX_HOME: config } }, ["debug", "models", "--bundled"], request),
  );
  const models = z.object({ models: z.array(modelSchema).min(1) }).safeParse(parseJson(stdout)).data?.models;
  if (!models) throw setupError(`Codex did not list its models. Update it: npm install -g @openai/codex\n${stderr}`);
  return models;
}

/** Codex has no switch for its editing tool. It offers one to the models that its catalogue says can use it. */
export const withoutEditing = (models: CatalogueModel[]): CatalogueModel[] =>
  models.map((model) => ({ ...model, apply_patch_tool_type: null }));
