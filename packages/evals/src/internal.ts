// What the command needs without loading the rest of this package. Nothing here is promised to stay as it is.

export { isTrialBank } from "./experiment/trial-banks.js";
export { sortedBy } from "./order.js";
export { completeList, doubtReader, type ListedRun, type TrialDoubt } from "./report/run-list.js";
