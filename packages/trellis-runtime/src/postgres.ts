export { type Copied, copyJournal } from "./journal/postgres/copy.js";
export type { Query } from "./journal/postgres/database.js";
export { openPostgresJournal, type PostgresJournal, type Ticket } from "./journal/postgres/journal.js";
