// What the server replies when the page steers a run.

export interface Steered {
  /** The run's latest event once the action was taken. */
  seq: number;
  resumed: boolean;
  /** Why the run did not resume, although the answer or the decision is recorded. */
  problem?: string;
}
