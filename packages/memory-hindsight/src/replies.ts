import { z } from "zod";

/** The parts of the server's replies that the store reads. Other fields are ignored. */

const tags = z
  .array(z.string())
  .nullish()
  .transform((list) => [...new Set(list)].sort());
const metadata = z.record(z.string(), z.unknown()).nullish();

export const acceptedSchema = z.object({ success: z.literal(true) });
export const bankSchema = z.object({ bank_id: z.string(), name: z.string().nullish() });
export const rowSchema = z.object({ id: z.string() });
/** The replies to deletions differ by route and release. */
export const deletedSchema = z.union([acceptedSchema, z.object({ status: z.literal("deleted") })]);

export const operationSchema = z.object({
  status: z.enum(["pending", "processing", "completed", "failed", "cancelled", "not_found"]),
  updated_at: z.string().nullish(),
  error_message: z.string().nullish(),
  child_operations: z.array(z.object({ error_message: z.string().nullish() })).nullish(),
});
export type Operation = z.output<typeof operationSchema>;
export const isRunning = ({ status }: Operation): boolean => status === "pending" || status === "processing";

export const documentSchema = z.object({
  id: z.string(),
  original_text: z.string().nullish(),
  created_at: z.string(),
  updated_at: z.string(),
  tags,
  document_metadata: metadata,
  retain_params: z.object({ event_date: z.string().nullish() }).nullish(),
});
export type Document = z.output<typeof documentSchema>;

/** What the server searches: a piece of a document, or a statement that an LLM drew from one. */
export const factSchema = z.object({
  id: z.string(),
  text: z.string(),
  type: z.string().nullish(),
  document_id: z.string().nullish(),
  mentioned_at: z.string().nullish(),
  tags,
  metadata,
  scores: z
    .object({ reranker: z.number().nullish(), semantic: z.number().nullish(), keyword: z.number().nullish() })
    .nullish(),
});
export type Fact = z.output<typeof factSchema>;
export const recallSchema = z.object({ results: z.array(factSchema) });

export const mentalModelSchema = z.object({ id: z.string(), content: z.string().nullish(), tags });
export type MentalModel = z.output<typeof mentalModelSchema>;

export const directiveSchema = z.object({
  id: z.string(),
  name: z.string(),
  content: z.string(),
  created_at: z.string(),
  tags,
});
export type Directive = z.output<typeof directiveSchema>;

export interface Page<Item> {
  items: Item[];
  /** Some listings have none. */
  total?: number | null;
}

const total = z.number().nullish();
export const pageOf = <Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> => z.object({ items: z.array(item), total });
export const bankPageSchema = z
  .object({ banks: z.array(bankSchema), total })
  .transform(({ banks, total }) => ({ items: banks, total }));
