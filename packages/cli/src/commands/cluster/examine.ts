import { openPostgresJournal, type PostgresJournal } from "@espalier/trellis-runtime/postgres";

function protectionOf({ ssl }: PostgresJournal["connection"]): string {
  if (!ssl) return "the connection is not encrypted";
  if (!ssl.rejectUnauthorized)
    return "the connection is encrypted, but the server's certificate is not checked; sslmode=verify-full checks it";
  return `the connection is encrypted, and the server's certificate is checked${ssl.checkServerIdentity ? ", but not its host name" : ""}`;
}

/** What `doctor` says of a database in which runs can be stored. It throws for any other. */
export async function examineDatabase(url: string): Promise<string[]> {
  const journal = await openPostgresJournal({ url });
  await journal.probeOwnership().finally(() => journal.close());
  return [
    `runs and memory are in Postgres, which answers: ${journal.name}, project ${journal.project.name}`,
    protectionOf(journal.connection),
  ];
}
