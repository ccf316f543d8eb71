import { z } from "zod";
import { normalizePath } from "./paths.js";
import { criticalCategories } from "./protocol.js";

const upTo = (max: number, fallback: number) => z.int().min(1).max(max).default(fallback);

export const limitsSchema = z.strictObject({
  /** Sol and Fable turns across the whole tree, repairs and critical work included. */
  maxTotalAuthorTurns: upTo(256, 32),
  /** Generations of one author, its first included. */
  maxAuthorGenerations: upTo(12, 4),
  /** Levels of authors, the root included. */
  maxAuthorDepth: upTo(8, 4),
  /** Nodes in one program, containers included. */
  maxNodes: upTo(512, 64),
  /** Levels in one program. A lone agent node is 1. */
  maxNesting: upTo(32, 8),
  /** Branches of one parallel. */
  maxFanout: upTo(256, 16),
});
export type Limits = z.output<typeof limitsSchema>;

export const criticalExecutionPolicySchema = z.strictObject({
  allowedCategories: z.array(z.enum(criticalCategories)).min(1),
  allowedPathPrefixes: z
    .array(
      z.string().refine((prefix) => normalizePath(prefix) === prefix, {
        error: ({ input }) =>
          `expected a normalised, workspace-relative prefix such as "${normalizePath(String(input)) ?? "src/engine"}"`,
      }),
    )
    .min(1),
  maxChangedLines: z.int().min(1).max(500),
});
/** The caller's ceiling on what Sol and Fable may edit themselves. */
export type CriticalExecutionPolicy = z.output<typeof criticalExecutionPolicySchema>;
