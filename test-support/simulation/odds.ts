/** How likely each turn of events is in a scenario with `proofs`. A scenario's own `odds` replace these. */
const usual = {
  // The workflow
  isTrellis: 0.65,
  secondProof: 0.35,
  laterEdit: 0.7,
  // A Solve
  twoWorkerRungs: 0.25,
  planRung: 0.75,
  rivals: 0.45,
  firstTryBreaks: 0.4,
  // The terms of a proof
  oldFailure: 0.3,
  report: 0.65,
  flakyCheck: 0.2,
  noReview: 0.2,
  // A program
  smallProgram: 0.8,
  reviewNode: 0.35,
  reviewNodeFails: 0.3,
  final: 0.4,
  // An edit
  addsTest: 0.6,
  editsTest: 0.2,
  mendsOldFailure: 0.35,
  breaksTest: 0.12,
  repairsTest: 0.8,
  // A review
  reviewReadsFiles: 0.3,
  reviewIsCostly: 0.5,
  reviewCrashes: 0.15,
  reviewGarbles: 0.25,
  reviewFails: 0.3,
};

/** Gives a function that draws whether the turn of events with a name happens. */
export function drawing(random, { odds }) {
  return (name) => random.chance(odds?.[name] ?? usual[name]);
}
