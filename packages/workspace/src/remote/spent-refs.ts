/** What is known of a succeeded run whose result holds all that it saved. */
export interface RunOnRemote {
  /**
   * Where its branch is: at its `head`, at another commit of its `own`, at one of those that a pull request has
   * `proposed`, or at a `foreign` commit.
   */
  branch: "none" | "head" | "own" | "proposed" | "foreign";
  /** The remote's default branch has its change. */
  isMerged: boolean;
  /** The user's files have it. */
  isApplied: boolean;
}

/** Which of a run's ref and its branch can be deleted from the remote with no loss. */
export function spentRefs({ branch, isMerged, isApplied }: RunOnRemote): { ref: boolean; branch: boolean } {
  if (isMerged) return { ref: true, branch: branch === "head" || branch === "own" };
  // Files can be reverted, so the ref goes only if the branch keeps the result, and is later known by that commit.
  return { ref: isApplied && branch === "head", branch: false };
}
