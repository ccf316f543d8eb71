export {
  type Assignment,
  type AssignmentOptions,
  type AssignmentResult,
  driveAssignment,
  type LoadedWorkflow,
} from "./assignment.js";
export { type Cluster, openCluster } from "./cluster.js";
export type { Instructions } from "./queue.js";
export { startWorker, type Worker, type WorkerEvent, type WorkerOptions } from "./worker.js";
