export { type Copied, copyJournal } from "./journal/postgres/copy.js";
export type { Query } from "./journal/postgres/database.js";
export { type JobDelivery, openPostgresJournal, type PostgresJournal } from "./journal/postgres/journal.js";
