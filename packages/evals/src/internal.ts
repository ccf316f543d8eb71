// What the command needs without loading the rest of this package. Nothing here is promised to stay as it is.

export { experimentOf, experimentOfTrial } from "./experiment/run-names.js";
