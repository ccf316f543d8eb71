import type { Proof, Review } from "@espalier/proof";
import {
  approvalWords,
  reviewStatus,
  type StoredOutcome,
  summarizeReview,
  type TestList,
  testListsOf,
  whole,
} from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import { joined, uncoloured } from "../model/format.js";
import { Badge, Bullets, Fold, numbered, Verbatim } from "../parts.js";

const mostTests = 100;
/** A longer list starts closed, so that the proof does not push the graph off the screen. */
const mostOpenTests = 5;

/** `total` counts the tests of which `tests` are the first. */
export function Tests({ tests, total = tests.length }: Pick<TestList, "tests"> & { total?: number }): ReactNode {
  const shown = tests.slice(0, mostTests);
  return (
    <>
      <ul className="bullets">
        {numbered(shown).map(([key, { name, message }]) => (
          <li key={key} className="prose">
            {name}
            {message && <Verbatim>{uncoloured(message).trim()}</Verbatim>}
          </li>
        ))}
      </ul>
      {total > shown.length && <small>and {whole(total - shown.length)} more</small>}
    </>
  );
}

function ReviewFindings({ review }: { review: Review }): ReactNode {
  const { headline, caveats, findings } = summarizeReview(review);
  const title = <Badge tone={reviewStatus(review).tone} words={`Review: ${headline}`} />;
  return (
    <>
      <Fold title={title} open={findings.length > 0}>
        <p className="prose">{review.summary}</p>
        <Bullets title="Findings" items={findings} />
      </Fold>
      {caveats.map((caveat) => (
        <small key={caveat}>{caveat}</small>
      ))}
    </>
  );
}

export function Paragraphs({ texts }: { texts: readonly string[] }): ReactNode {
  return numbered(texts).map(([key, text]) => (
    <p key={key} className="prose">
      {text}
    </p>
  ));
}

/** What the tests and the review showed. An outcome that release 0.1 stored has only its `testChanges`. */
export function Evidence({
  proof,
  testChanges = [],
}: { proof?: Proof } & Partial<Pick<StoredOutcome, "testChanges">>): ReactNode {
  const changes = testChanges.map((change) => joined(change.path, change.status, approvalWords(change)));
  return (
    <>
      {proof &&
        testListsOf(proof).map(({ title, tone, tests }) => (
          <Fold
            key={title}
            title={<Badge tone={tone} words={`${title} (${whole(tests.length)})`} />}
            open={tone !== "stopped" && tests.length <= mostOpenTests}
          >
            <Tests tests={tests} />
          </Fold>
        ))}
      <Bullets title="Tests and check scripts changed" items={changes} />
      <Bullets title="Notes on the proof" items={proof?.notes} />
      {proof?.review && <ReviewFindings review={proof.review} />}
    </>
  );
}
