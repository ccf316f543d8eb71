import { type CheckedRecord, loadTokenizer, type MemoryError } from "@espalier/memory-core";
import pMap from "p-map";
import { holds, itemOf, operationIdOf, stampIn } from "./documents.js";
import { detailOf, memoryFailed, notStored } from "./failures.js";
import { ask, type Call, concurrency, find, pause, send, valueIn } from "./http.js";
import { readDocument } from "./memories.js";
import { bankIdOf, bankPath, documentIdOf } from "./names.js";
import { acceptedSchema, bankSchema, isRunning, type Operation, operationSchema } from "./replies.js";

const [firstPollMs, slowestPollMs] = [40, 2000];
const [promptTries, firstWaitMs] = [3, 600_000];
/** The replies to a write that are about its content. */
const contentRefusals = [400, 413, 422];

/** The operations that have failed to write a record, since the last one that did not. */
interface Failures {
  count: number;
  last: Operation;
}

/**
 * When a record may be sent again. Each try costs the server model calls, and a
 * refusal cannot be told from an outage. So the waits double, and the record is never given up.
 */
function nextTryAt({ count, last }: Failures): number {
  const failedAt = Date.parse(last.updated_at ?? "");
  return count < promptTries || Number.isNaN(failedAt) ? 0 : failedAt + firstWaitMs * 2 ** (count - promptTries);
}

/** Creates the bank if need be, with the display name by which `banks` knows a hashed one. */
export async function nameBank(call: Call, bank: string): Promise<void> {
  await ask(call, { method: "PUT", path: bankPath(bank), body: { name: bank }, schema: bankSchema });
}

async function readOperation(call: Call, bank: string, id: string): Promise<Operation> {
  const operation = await find(call, { path: bankPath(bank, "operations", id), schema: operationSchema });
  return operation ?? { status: "not_found" };
}

/** Resolves when the operation has ended: to nothing if it completed, else to the reason. */
async function follow(call: Call, record: CheckedRecord, operationId: string): Promise<MemoryError | undefined> {
  const { settings } = call;
  const deadline = Date.now() + settings.retainTimeoutMs;
  for (let waitMs = firstPollMs; ; waitMs = Math.min(waitMs * 1.4, slowestPollMs)) {
    await pause(call, Math.max(0, Math.min(waitMs, deadline - Date.now())));
    const operation = await readOperation(call, record.bank, operationId);
    if (operation.status === "completed") return undefined;
    if (!isRunning(operation)) return notStored(record, operation, settings);
    if (Date.now() >= deadline) throw notStored(record, operation, settings);
  }
}

/**
 * The server runs the operations on one document in turn, but only those that name no other document. So each record
 * is an operation of its own.
 */
async function write(call: Call, record: CheckedRecord, now: string): Promise<MemoryError | undefined> {
  const { bank } = record;
  let failed: Failures | undefined;
  for (let turn = 0; ; turn++) {
    const document = await readDocument(call, bank, documentIdOf(record.id));
    const stamp = document && holds(document, record) && stampIn(document.document_metadata, document.id);
    if (stamp) {
      // A document appears before its facts do, and stays if their extraction fails.
      const writer = await readOperation(call, bank, stamp.operation);
      if (isRunning(writer)) return follow(call, record, stamp.operation);
      if (writer.status === "completed" || writer.status === "not_found") return undefined;
      failed ??= { count: (stamp.failures ?? 0) + 1, last: writer };
    }
    const operation = operationIdOf(record, { replaces: document, turn });
    const earlier = await readOperation(call, bank, operation);
    // The server ignores an id that it knows. One that has ended, as before a forget, is used up.
    if (earlier.status !== "not_found" && !isRunning(earlier)) {
      failed = earlier.status === "completed" ? undefined : { count: (failed?.count ?? 0) + 1, last: earlier };
      continue;
    }
    if (failed && !isRunning(earlier) && Date.now() < nextTryAt(failed))
      return notStored(record, { ...failed.last, notBefore: nextTryAt(failed) }, call.settings);
    const tokens = (await loadTokenizer()).count(record.text);
    const item = itemOf(record, { operation, failures: failed?.count, now, tokens });
    const body = { items: [item], async: true, operation_id: operation };
    const reply = await send(call, { method: "POST", path: bankPath(bank, "memories"), body });
    if (contentRefusals.includes(reply.status)) {
      const fix = "Change the text, or the server setting that forbids it.";
      return memoryFailed(record, { reason: detailOf(reply) ?? `HTTP ${reply.status}`, fix }, call.settings);
    }
    valueIn(call, reply, acceptedSchema);
    return follow(call, record, operation);
  }
}

/** A record that the server fails to store does not hold back the others. A failed request ends the call at once. */
export async function retain(call: Call, records: readonly CheckedRecord[]): Promise<void> {
  const now = new Date().toISOString();
  const latest = new Map(records.map((record) => [JSON.stringify([record.bank, record.id]), record]));
  for (const bank of new Set(records.map(({ bank }) => bank))) {
    if (bankIdOf(bank) !== bank) await nameBank(call, bank);
  }
  const outcomes = await pMap(latest.values(), (record) => write(call, record, now), { concurrency });
  const failure = outcomes.find((outcome) => outcome !== undefined);
  if (failure) throw failure;
}
