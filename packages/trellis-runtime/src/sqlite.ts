export { openSqliteJournal } from "./journal/sqlite/journal.js";
