// These go on the wire with every call, so they hold shapes only. Bounds and cross-field rules are the validator's.

import { type ZodType, z } from "zod";
import { criticalCategories, roles, workKinds } from "../protocol.js";

const strings = z.array(z.string());

export const agentNodeSchema = z.strictObject({
  tag: z.literal("agent"),
  id: z.string(),
  role: z.enum(roles),
  work: z.enum(workKinds),
  goal: z.string(),
  acceptance: z.array(z.strictObject({ id: z.string(), requirement: z.string() })),
  inputs: strings.nullish(),
  paths: strings.nullish(),
  critical: z
    .strictObject({ category: z.enum(criticalCategories), invariant: z.string(), estimatedLines: z.number() })
    .nullish(),
});

const nodeSchema: ZodType = z.discriminatedUnion("tag", [
  z.strictObject({
    tag: z.literal("sequence"),
    get steps() {
      return z.array(nodeSchema);
    },
  }),
  z.strictObject({
    tag: z.literal("parallel"),
    get branches() {
      return z.array(nodeSchema);
    },
    maxConcurrency: z.number().nullish(),
  }),
  agentNodeSchema,
]);

const subworkflow = z.strictObject({
  tag: z.literal("subworkflow"),
  rationale: z.string(),
  root: nodeSchema,
  final: z.boolean().nullish(),
});

const complete = z.strictObject({
  tag: z.literal("complete"),
  summary: z.string(),
  acceptance: z.array(
    z.strictObject({ id: z.string(), status: z.enum(["passed", "failed", "unknown"]), evidence: strings }),
  ),
  verdict: z.enum(["pass", "fail", "mixed"]).nullish(),
  findings: strings.nullish(),
  artifacts: strings.nullish(),
  risks: strings.nullish(),
  title: z.string().nullish(),
  lessons: strings.nullish(),
});

const blocked = z.strictObject({ tag: z.literal("blocked"), summary: z.string(), tried: strings, needs: z.string() });

export interface ReplyForm {
  /** Whether `subworkflow` is one of the outcomes. */
  delegates: boolean;
  /** The schema of the root's `result`. */
  result?: ZodType;
}

function build({ delegates, result }: ReplyForm): ZodType {
  const answer = result ? complete.extend({ result }) : complete;
  return z.strictObject({
    outcome: z.discriminatedUnion("tag", delegates ? [subworkflow, answer, blocked] : [answer, blocked]),
    notes: z.string().nullish(),
  });
}

const authorReply = build({ delegates: true });
const directReply = build({ delegates: false });

export function replySchema(form: ReplyForm): ZodType {
  if (form.result) return build(form);
  return form.delegates ? authorReply : directReply;
}
