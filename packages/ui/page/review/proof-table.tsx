import type { CheckSummary, Review } from "@espalier/proof";
import {
  approvalWords,
  reviewStatus,
  type Status,
  summarizeReview,
  type TestList,
  testCounts,
  testListsOf,
  whole,
} from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import { joined, uncoloured } from "../model/format.js";
import { forPage } from "../model/wording.js";
import { Badge, Bullets, Fold, numbered, Verbatim } from "../parts.js";
import type { Candidate } from "./candidate.js";

const passes: Status = { tone: "good", words: "passes" };
const fails: Status = { tone: "bad", words: "fails" };
const neutral = (words: string): Status => ({ tone: "stopped", words });
const doubtful = (words: string): Status => ({ tone: "doubtful", words });

/** How the tests of each list fare on the old code, and on the new. */
const sides: Record<TestList["list"], [before: Status, after: Status]> = {
  broken: [neutral("did not fail"), fails],
  stillFailing: [fails, fails],
  fixed: [fails, passes],
  lost: [neutral("ran"), doubtful("does not run")],
  skipped: [neutral("not compared"), doubtful("skipped")],
  flaky: [doubtful("varies"), doubtful("varies")],
  passOnBase: [passes, passes],
  needNewCode: [neutral("cannot run"), passes],
};

const firstRows = 10;

export const checkStatus = (check: CheckSummary | undefined): Status =>
  check ? (check.passed ? passes : check.exitCode === null ? doubtful("ended early") : fails) : neutral("not run");

function Heading({ children }: { children: ReactNode }): ReactNode {
  return (
    <tr>
      <th colSpan={3} scope="rowgroup">
        {children}
      </th>
    </tr>
  );
}

function TestRows({ list, title, tone, tests, edited }: TestList & { edited: ReadonlySet<string> }): ReactNode {
  const [all, setAll] = useState(false);
  const shown = all ? tests : tests.slice(0, firstRows);
  return (
    <tbody>
      <Heading>
        <span className={`${tone} tinted`}>{title}</span> <small>{whole(tests.length)}</small>
      </Heading>
      {numbered(shown).map(([key, { name, message }]) => (
        <tr key={key}>
          <td className="prose">
            {name} {edited.has(name) && <Badge tone="doubtful" words="its code was changed" />}
            {message && <Verbatim>{uncoloured(message).trim()}</Verbatim>}
          </td>
          {numbered(sides[list]).map(([side, status]) => (
            <td key={side}>
              <Badge {...status} />
            </td>
          ))}
        </tr>
      ))}
      {tests.length > firstRows && (
        <tr>
          <td colSpan={3}>
            <button type="button" onClick={() => setAll(!all)}>
              {all ? "Show fewer" : `Show all ${whole(tests.length)}`}
            </button>
          </td>
        </tr>
      )}
    </tbody>
  );
}

function CheckCell({ check }: { check: CheckSummary | undefined }): ReactNode {
  return (
    <td>
      <Badge {...checkStatus(check)} />
      {check && <small className="counts">{testCounts(check)}</small>}
    </td>
  );
}

function CheckRows({ baseline, checks, rivalTests, proof }: Candidate): ReactNode {
  const commands = new Set([...baseline, ...checks].map(({ command }) => command));
  const named = new Set(proof?.failures.map(({ name }) => name));
  return (
    <tbody>
      <Heading>Whole checks</Heading>
      {[...commands].map((command) => {
        const [before, after] = [baseline, checks].map((round) => round.find((check) => check.command === command));
        const isExplained = after?.passed !== false || after.failures?.some(({ name }) => named.has(name));
        return (
          <tr key={command}>
            <td>
              <code>{command}</code>
              {!isExplained && !named.has(command) && (
                <Fold title="What it printed">
                  <Verbatim>{uncoloured(after.output).trim()}</Verbatim>
                </Fold>
              )}
            </td>
            <CheckCell check={before} />
            <CheckCell check={after} />
          </tr>
        );
      })}
      {rivalTests.flatMap(({ of, checks: round }) =>
        round.map((check) => (
          <tr key={`${of} ${check.command}`}>
            <td>
              <code>{check.command}</code> with the tests of {of}
            </td>
            <CheckCell check={undefined} />
            <CheckCell check={check} />
          </tr>
        )),
      )}
    </tbody>
  );
}

/** The tests that tell something of the change, and the checks, before it and after it. */
export function ProofTable({ candidate }: { candidate: Candidate }): ReactNode {
  const { proof, outcome, baseline, checks } = candidate;
  const lists = proof ? testListsOf(proof) : [];
  const edited = new Set(proof?.edited);
  const listed = new Set(lists.flatMap(({ tests }) => tests.map(({ name }) => name)));
  const sincePrevious = Object.entries(outcome?.sincePrevious ?? {}).flatMap(([list, names]) =>
    names.map((name) => `${list}: ${name}`),
  );
  return (
    <>
      {lists.length + baseline.length + checks.length > 0 && (
        <table className="proof-table">
          <thead>
            <tr>
              <th>Test</th>
              <th>Before</th>
              <th>After</th>
            </tr>
          </thead>
          {lists.map((list) => (
            <TestRows key={list.list} {...list} edited={edited} />
          ))}
          {baseline.length + checks.length > 0 && <CheckRows {...candidate} />}
        </table>
      )}
      <Bullets
        title="Tests and check scripts changed"
        items={[
          ...(outcome?.testChanges ?? []).map((change) => joined(change.path, change.status, approvalWords(change))),
          ...[...edited].filter((name) => !listed.has(name)),
        ]}
      />
      <Bullets title="Against the previous result" items={sincePrevious} />
      <Bullets title="Notes on the proof" items={proof?.notes.map(forPage)} />
    </>
  );
}

/** `children` are its findings. */
export function ReviewVerdict({ review, children }: { review: Review; children: ReactNode }): ReactNode {
  const { headline, caveats } = summarizeReview(review);
  return (
    <section aria-label="The reviewer's verdict" className="stack tight">
      <div className="row">
        <h3>Review</h3>
        <Badge tone={reviewStatus(review).tone} words={headline} />
      </div>
      <p className="prose">{review.summary}</p>
      {caveats.map((caveat) => (
        <small key={caveat}>{caveat}</small>
      ))}
      {children}
    </section>
  );
}
