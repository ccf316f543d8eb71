export { type Copied, copyJournal } from "./journal/postgres/copy.js";
export type { Query } from "./journal/postgres/database.js";
export {
  type JobDelivery,
  openPostgresJournal,
  type PostgresJournal,
  type PostgresJournalOptions,
} from "./journal/postgres/journal.js";
export type { Project, ProjectOptions } from "./journal/postgres/projects.js";
