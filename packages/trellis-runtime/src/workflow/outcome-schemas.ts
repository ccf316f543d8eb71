import { type ZodType, z } from "zod";
import type { ProveOutcome, TrellisOutcome } from "../journal/outputs.js";

const common = { status: z.string(), summary: z.string(), restsOn: z.string() };

/** The schema of a Trellis's output, for `output(id, schema)`. Give it the Trellis's `outputs.result` to type `result`. */
export function trellisOutcome<Result extends ZodType = z.ZodOptional<z.ZodUnknown>>(
  result?: Result,
): ZodType<Omit<TrellisOutcome, "result"> & { result: z.output<Result> }> {
  const schema: ZodType = z.looseObject({ ...common, result: result ?? z.unknown().optional() });
  return schema as ReturnType<typeof trellisOutcome<Result>>;
}

/** The schema of the output of a `<Prove>`, for `output(id, schema)`. */
export function proveOutcome(): ZodType<ProveOutcome> {
  return z.looseObject(common) as ZodType as ZodType<ProveOutcome>;
}
