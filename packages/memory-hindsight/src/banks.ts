import pMap from "p-map";
import { type Call, concurrency, find, findAll } from "./http.js";
import { bankNameOf, bankPath } from "./names.js";
import { listPrimers } from "./primers.js";
import { bankPageSchema, pageOf, rowSchema } from "./replies.js";

async function holdsAnything(call: Call, bank: string): Promise<boolean> {
  const page = await find(call, {
    path: bankPath(bank, "documents"),
    query: { limit: "1" },
    schema: pageOf(rowSchema),
  });
  return Boolean(page?.items.length) || (await listPrimers(call, bank)).length > 0;
}

/** The server keeps a bank that has been emptied, so each is looked into. */
export async function listBanks(call: Call): Promise<string[]> {
  const rows = await findAll(call, { path: "/v1/default/banks", schema: bankPageSchema, keyOf: (row) => row.bank_id });
  const names = rows.map(bankNameOf);
  const inUse = await pMap(names, (bank) => holdsAnything(call, bank), { concurrency });
  return names.filter((_, index) => inUse[index]).sort();
}
