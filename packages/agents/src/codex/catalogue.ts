import type { AgentRequest } from "@espalier/tool-context";
import { z } from "zod";
import { type Cli, query, withScratch } from "../cli/run.js";
import { setupError } from "../failures.js";
import { lenient, parseJson } from "../json.js";
import type { Roles } from "../names.js";
import type { Config } from "./config.js";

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

/**
 * Picks by family, in the catalogue's own order. The two roles of a pair differ whenever it lists two models. On Bedrock
 * the same models have a prefix.
 */
export function codexModels(catalogue: CatalogueModel[], provider: Config = {}): Roles<string> {
  const prefix = provider.model_provider === "amazon-bedrock" ? "openai." : "";
  const listed = catalogue
    .filter(({ visibility }) => visibility === "list")
    .sort((a, b) => (a.priority ?? 0) - (b.priority ?? 0))
    .map(({ slug }) => prefix + slug);
  const [sol] = listed;
  if (sol === undefined) throw setupError("Codex lists no model. Name one, as in codex:MODEL.");
  const pick = (family: RegExp, other: string): string => {
    const others = listed.filter((slug) => slug !== other);
    return others.find((slug) => family.test(slug)) ?? others[0] ?? other;
  };
  const terra = pick(/-(sol|terra)$/, sol);
  return { sol, fable: pick(/-astra$/, sol), terra, luna: pick(/-(luna|mini)$/, terra) };
}

/** Codex has no switch for its editing tool. It offers one to the models that its catalogue says can use it. */
export const withoutEditing = (models: CatalogueModel[]): CatalogueModel[] =>
  models.map((model) => ({ ...model, apply_patch_tool_type: null }));
