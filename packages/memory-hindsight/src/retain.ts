import { type CheckedRecord, loadTokenizer, type MemoryError } from "@espalier/memory-core";
import pMap from "p-map";
import { holds, itemOf, operationIdOf, stampIn } from "./documents.js";
import { notStored } from "./failures.js";
import { ask, type Call, concurrency, find, pause } from "./http.js";
import { readDocument } from "./memories.js";
import { bankIdOf, bankPath, documentIdOf } from "./names.js";
import { acceptedSchema, bankSchema, isRunning, type Operation, operationSchema } from "./replies.js";

const [firstPollMs, slowestPollMs] = [40, 2000];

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
  for (let turn = 0; ; turn++) {
    const document = await readDocument(call, bank, documentIdOf(record.id));
    const stamp = document && holds(document, record) && stampIn(document.document_metadata, document.id);
    if (stamp) {
      // A document appears before its facts do, and stays if their extraction fails.
      const writer = await readOperation(call, bank, stamp.operation);
      if (isRunning(writer)) return follow(call, record, stamp.operation);
      if (writer.status === "completed" || writer.status === "not_found") return undefined;
    }
    const operation = operationIdOf(record, { replaces: document, turn });
    const earlier = await readOperation(call, bank, operation);
    // The server ignores an id that it knows. One that has ended, as before a forget, is used up.
    if (earlier.status !== "not_found" && !isRunning(earlier)) continue;
    const item = itemOf(record, { operation, now, tokens: (await loadTokenizer()).count(record.text) });
    const body = { items: [item], async: true, operation_id: operation };
    await ask(call, { method: "POST", path: bankPath(bank, "memories"), body, schema: acceptedSchema });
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
