import {
  briefSpend,
  count,
  duration,
  requestWordsOf,
  reviewStatus,
  summarizeReview,
  testCounts,
  testListsOf,
} from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo } from "react";
import type { Relative } from "../../src/review-wire.js";
import { type RunState, useLiveRun } from "../live-run.js";
import { joined } from "../model/format.js";
import { forPage } from "../model/wording.js";
import { Badge, Empty, Field, Fold, numbered, Size } from "../parts.js";
import { go } from "../route.js";
import { PatchNotes, type Reading, WithPatch } from "../run/changes.js";
import { Paragraphs, Tests } from "../run/proof.js";
import { type ReviewRoute, reviewHref } from "./address.js";
import { type Candidate, candidateOf, otherCandidates } from "./candidate.js";
import { type DiffFile, sizeOf } from "./diff-files.js";
import { kinship } from "./family.js";
import { eagerRowsOf, FileDiff } from "./file-diff.js";
import { checkStatus } from "./proof-table.js";

interface Side {
  state: RunState;
  candidate: Candidate;
  reading: Reading;
}

/** How the address names a change. No run's id has a colon. */
export const sideOf = ({ runId, change }: Pick<Candidate, "runId" | "change">): string =>
  change ? `${runId}:${change}` : runId;

const nameOf = ({ runId, change, name }: Candidate): string => (change ? `${name} in ${runId}` : `Result of ${runId}`);

const facts: Record<string, (side: Side) => ReactNode> = {
  Feedback: ({ state: { run } }) => {
    const words = (run.forkedFrom && run.note) || requestWordsOf(run).feedback.at(-1);
    return words && <p className="prose brief">{words}</p>;
  },
  Proof: ({ candidate: { standing, proof } }) => (
    <>
      <Badge {...standing} />
      <Paragraphs texts={proof?.reasons.map(forPage) ?? []} />
    </>
  ),
  Tests: ({ candidate: { proof } }) =>
    !proof
      ? "They were not judged."
      : testListsOf(proof).map(({ title, tone, tests }) => (
          <Fold key={title} title={<Badge tone={tone} words={`${title} (${tests.length})`} />} open={tests.length <= 3}>
            <Tests tests={tests} />
          </Fold>
        )),
  Checks: ({ candidate: { checks, rivalTests } }) =>
    [{ of: undefined, checks }, ...rivalTests].flatMap(({ of, checks: round }) =>
      round.map((check) => (
        <p key={`${of} ${check.command}`} className="row">
          <Badge {...checkStatus(check)} />
          <code>{check.command}</code>
          <small>{joined(of && `with the tests of ${of}`, testCounts(check))}</small>
        </p>
      )),
    ),
  Review: ({ candidate: { proof } }) => {
    if (!proof?.review) return "None took place.";
    const { headline, findings } = summarizeReview(proof.review);
    return (
      <>
        <Badge tone={reviewStatus(proof.review).tone} words={headline} />
        <Paragraphs texts={findings} />
      </>
    );
  },
  Cost: ({ state: { run }, candidate: { spend, change } }) => (
    <>
      {spend && <p>{briefSpend(spend) || "Nothing reported"} for this attempt</p>}
      {!change && (
        <p>
          {briefSpend(run.spend) || "Nothing reported"} for the whole run, in {duration(run.activeMs)}
        </p>
      )}
    </>
  ),
  Size: ({ candidate: { runId, range }, reading }) =>
    range ? (
      <>
        {reading.files.length > 0 && (
          <p>
            {count(reading.files.length, "file")} <Size {...sizeOf(reading.files)} />
          </p>
        )}
        <PatchNotes runId={runId} reading={reading} />
      </>
    ) : (
      "No change has been merged."
    ),
};

const isEmpty = (node: ReactNode): boolean => !node || (Array.isArray(node) && node.length === 0);

function Facts({ sides }: { sides: Side[] }): ReactNode {
  return (
    <table className="compared">
      <thead>
        <tr>
          <td />
          {numbered(sides).map(([at, { candidate }]) => (
            <th key={at}>
              <a href={reviewHref({ run: candidate.runId, tab: "review", change: candidate.change })}>
                {nameOf(candidate)}
              </a>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {Object.entries(facts).map(([name, draw]) => {
          const cells = sides.map(draw);
          return cells.every(isEmpty) ? null : (
            <tr key={name}>
              <th scope="row">{name}</th>
              {numbered(cells).map(([at, cell]) => (
                <td key={at}>{isEmpty(cell) ? <span className="muted">None</span> : cell}</td>
              ))}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

/** File by file. One that both changed in the same way is shown once, and only on request. */
function Diffs({ sides }: { sides: Side[] }): ReactNode {
  if (sides.some(({ candidate, reading }) => candidate.range && !reading.patch && !reading.error)) return null;
  const paths = new Set(sides.flatMap(({ reading }) => reading.files.map(({ path }) => path)).sort());
  const rows = [...paths].map((path) => {
    const [left = [], right = []] = sides.map(({ reading }) => reading.files.filter((file) => file.path === path));
    const [one, other] = [left, right].map((files) => files.map(({ text }) => text).join(""));
    return { path, columns: [left, right], same: one === other ? left : undefined };
  });
  const different = rows.filter(({ same }) => !same);
  const same = rows.flatMap((row) => row.same ?? []);
  const eagerRows = eagerRowsOf(different.map(({ columns }) => columns.flat()[0] as DiffFile));
  const draw = (files: DiffFile[], eager = 0): ReactNode =>
    files.map((file) => <FileDiff key={file.index} file={file} layout="unified" eagerRows={eager} />);
  return (
    <section aria-label="The two changes" className="stack">
      {rows.length > 0 && (
        <h3>
          {different.length > 0
            ? count(different.length, "file differs", "files differ")
            : "The two changes are the same"}
        </h3>
      )}
      {different.map(({ path, columns }, row) => (
        <div key={path} className="abreast">
          {numbered(sides).map(([at, { candidate, reading }]) => (
            <div key={at} className="stack tight">
              <small className="side-name">{nameOf(candidate)}</small>
              {columns[at]?.length ? (
                draw(columns[at], eagerRows[row])
              ) : (
                <p className="notice stopped prose">
                  {reading.error || reading.patch?.gone || reading.patch?.shortened ? "Not known: " : "Not changed: "}
                  <span className="mono">{path}</span>
                </p>
              )}
            </div>
          ))}
        </div>
      ))}
      {same.length > 0 && <Fold title={`${count(same.length, "file")} changed in the same way`}>{draw(same)}</Fold>}
    </section>
  );
}

function useSide(own: RunState, side: string): Partial<Omit<Side, "reading">> & { missing: boolean } {
  const [runId, change] = side.split(":");
  const { state: other, link } = useLiveRun(runId === own.run.runId ? undefined : runId);
  const state = runId === own.run.runId ? own : other;
  const candidate = useMemo(() => state && candidateOf(state, change), [state, change]);
  return { state, candidate, missing: link === "missing" || (state !== undefined && !candidate) };
}

interface CompareProps {
  state: RunState;
  route: ReviewRoute;
  family: readonly Relative[];
}

export function Compare({ state, route, family }: CompareProps): ReactNode {
  const { runId } = state.run;
  const [rival] = useMemo(() => otherCandidates(state), [state]);
  const origin = family.find((one) => one.runId === runId)?.origin;
  const nearest = origin ?? family.findLast((one) => one.runId !== runId) ?? rival ?? { runId };
  const chosen = { left: route.left ?? runId, compare: route.compare ?? sideOf(nearest) };
  const [left, right] = [useSide(state, chosen.left), useSide(state, chosen.compare)];

  const choices = new Map([[runId, `${runId} (this run)`]]);
  for (const one of family.filter((relative) => relative.runId !== runId)) {
    const from = one.origin ? `${kinship[one.origin.kind].earlier.toLowerCase()} ${one.origin.runId}` : "the first run";
    choices.set(one.runId, `${one.runId} (${from})`);
  }
  for (const known of new Set([state, left.state, right.state])) {
    for (const other of known ? otherCandidates(known) : [])
      choices.set(sideOf(other), `${nameOf(other)} (${other.standing.words})`);
  }
  for (const side of Object.values(chosen)) if (!choices.has(side)) choices.set(side, side);

  const picker = (side: keyof typeof chosen, label: string): ReactNode => (
    <Field label={label}>
      <select value={chosen[side]} onChange={(event) => go({ ...route, ...chosen, [side]: event.target.value })}>
        {[...choices].map(([value, words]) => (
          <option key={value} value={value}>
            {words}
          </option>
        ))}
      </select>
    </Field>
  );
  const withSide = ({ state: of, candidate }: typeof left, draw: (side: Side) => ReactNode): ReactNode =>
    of && candidate ? (
      <WithPatch runId={candidate.runId} range={candidate.range}>
        {(reading) => draw({ state: of, candidate, reading })}
      </WithPatch>
    ) : (
      <Empty>{left.missing || right.missing ? "This project has no such change." : "Opening the run…"}</Empty>
    );
  return (
    <div className="stack loose padded">
      <div className="abreast">
        {picker("left", "This change")}
        {picker("compare", "Beside")}
      </div>
      {withSide(left, (one) =>
        withSide(right, (other) => (
          <>
            <Facts sides={[one, other]} />
            <Diffs sides={[one, other]} />
          </>
        )),
      )}
    </div>
  );
}
