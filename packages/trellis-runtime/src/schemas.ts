import type { Agent } from "@espalier/tool-context";
import { type ZodType, z } from "zod";

export const functionSchema = z.custom<(...args: never[]) => unknown>((value) => typeof value === "function", {
  error: "expected a function",
});

export const zodSchema = z.custom<ZodType>((value) => typeof value === "object" && value !== null && "_zod" in value, {
  error: "expected a zod 4 schema",
});

function isAgent(value: unknown): value is Agent {
  const { id, generate } = Object(value) as Partial<Agent>;
  return typeof id === "string" && id !== "" && typeof generate === "function";
}

/** An agent, or a failover chain of them. */
export type AgentChain = Agent | readonly Agent[];

/** Gives the chain as an array. */
export const agentChainSchema = z
  .custom<Agent | readonly Agent[]>((value) => [value].flat().length > 0 && [value].flat().every(isAgent), {
    error: "expected an agent, which has an id and a generate function, or an array of agents",
  })
  .transform((chain): readonly Agent[] => [chain].flat());

export const timeoutSchema = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);

export const textSchema = z.string().refine((value) => value.trim() !== "", "expected some text");

export const acceptanceSchema = z
  .array(z.strictObject({ id: textSchema, requirement: textSchema }))
  .min(1)
  .refine((criteria) => new Set(criteria.map(({ id }) => id)).size === criteria.length, "two criteria have one id")
  .default([{ id: "goal", requirement: "The goal is fully met." }]);

export const idSchema = z.string().min(1).max(200);

/** How a schema enters a fingerprint. */
export function describeSchema(schema: ZodType | undefined): unknown {
  if (!schema) return undefined;
  const described = descriptions.get(schema) ?? z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  descriptions.set(schema, described);
  const { $schema: _dialect, ...rest } = described;
  return rest;
}

const descriptions = new WeakMap<ZodType, Record<string, unknown>>();

/** A sandbox has no privileges, so nothing in it can listen on a lower port in the host's stead. */
export const lowestNamedPort = 1024;
