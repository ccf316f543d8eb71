/** Stands between a request and the feedback on its result. */
export const feedbackHeading = "Feedback on an earlier result, which outranks what stands above:";

/** A goal as memory searches and stores it. The heading's words would drown those of a short request. */
export const bareGoal = (goal: string): string => goal.replaceAll(feedbackHeading, "Then:");
