import { count, type RunTree } from "@espalier/trellis-runtime/projection";
import { memo, type ReactNode, use, useDeferredValue, useEffect, useMemo, useRef, useState } from "react";
import { getChangeKey } from "react-diff-view";
import { hasEveryWord } from "../../src/search.js";
import { numbered, Size } from "../parts.js";
import { PatchNotes, type Reading } from "../run/changes.js";
import { type Position, usePosition } from "./address.js";
import type { Candidate } from "./candidate.js";
import { CommentsContext } from "./comments.js";
import { type DiffFile, type Layout, sizeOf } from "./diff-files.js";
import type { LineComment } from "./feedback.js";
import { eagerRowsOf, FileDiff, type Remarks } from "./file-diff.js";
import type { Finding } from "./findings.js";
import { type TestMark, testMarks } from "./test-marks.js";

type LinkTo = (position: Position) => string;

/** A shorter list needs no filter. */
const fewFiles = 12;
/** The rest follow just after the first paint. */
const firstFiles = 30;

const FileLink = memo(function FileLink(props: {
  file: DiffFile;
  href: string;
  current: boolean;
  remarks: number;
  tone?: TestMark["tone"];
  brief?: string;
}): ReactNode {
  const { file, href, current, remarks, tone, brief } = props;
  const cut = file.path.lastIndexOf("/") + 1;
  return (
    <li>
      <a href={href} title={file.path} aria-current={current ? "location" : undefined}>
        <span className="clip">{file.path.slice(cut)}</span>
        <Size {...file} />
        <small className="clip">
          {brief && <strong className={`${tone} tinted`}>{brief} </strong>}
          {remarks > 0 && <strong>{count(remarks, "remark")} </strong>}
          {file.path.slice(0, cut)}
        </small>
      </a>
    </li>
  );
});

function FileList(props: { files: DiffFile[]; remarks: Remarks[]; current?: string; linkTo: LinkTo }): ReactNode {
  const { files, remarks, current, linkTo } = props;
  const [filter, setFilter] = useState("");
  const list = useRef<HTMLUListElement>(null);
  useEffect(() => {
    const link = current && list.current?.querySelector<HTMLElement>("[aria-current]");
    if (link && list.current) list.current.scrollTop = link.offsetTop - list.current.clientHeight / 2;
  }, [current]);
  const shown = files.filter(({ path, index }) => hasEveryWord([path, remarks[index]?.mark?.brief], filter));
  return (
    <nav className="file-list" aria-label="Changed files">
      {files.length > fewFiles && (
        <input
          type="search"
          aria-label="Filter the list of files"
          placeholder="Filter files"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      )}
      <ul ref={list}>
        {shown.map((file) => {
          const { mark, findings = [], comments = [] } = remarks[file.index] ?? {};
          return (
            <FileLink
              key={file.index}
              file={file}
              href={linkTo({ file: file.path })}
              current={file.path === current}
              remarks={findings.length + comments.length}
              tone={mark?.tone}
              brief={mark?.brief}
            />
          );
        })}
      </ul>
      {shown.length === 0 && <small>No file matches.</small>}
    </nav>
  );
}

/** The keys of the file's lines that still read as they did when they were commented on. */
function commentedIn({ localPath, hunks }: DiffFile, comments: readonly LineComment[]): string[] {
  return comments
    .filter(({ path }) => path === localPath)
    .filter(({ key, code }) =>
      hunks.some(({ changes }) => changes.some((change) => change.content === code && getChangeKey(change) === key)),
    )
    .map(({ key }) => key);
}

interface FilesProps {
  files: DiffFile[];
  marks: (TestMark | undefined)[];
  findings: Finding[];
  layout: Layout;
  linkTo: LinkTo;
}

function Files({ files: all, marks, findings, layout, linkTo }: FilesProps): ReactNode {
  const root = useRef<HTMLDivElement>(null);
  const { target, file: current } = usePosition(root);
  const { comments, editor } = use(CommentsContext) ?? {};
  const files = all.slice(0, useDeferredValue(all.length, target.file ? all.length : firstFiles));
  const eagerRows = useMemo(() => eagerRowsOf(all), [all]);
  const remarks = files.map(
    (file): Remarks => ({
      mark: marks[file.index],
      findings: findings.flatMap(({ text, line, file: named }) => (line && named === file ? { line, text } : [])),
      comments: commentedIn(file, comments?.lines ?? []),
      wanted: file.path === target.file ? target.line : undefined,
    }),
  );
  return (
    <div className="browser">
      <FileList files={files} remarks={remarks} current={current} linkTo={linkTo} />
      <div ref={root} className="files stack">
        {files.map((file, at) => (
          <FileDiff
            key={file.index}
            {...{ file, layout, editor }}
            remarks={remarks[at]}
            eagerRows={eagerRows[at] ?? 0}
          />
        ))}
      </div>
    </div>
  );
}

/** Those that have a line stand beside it, and are only linked from here. */
export function Findings({ findings, linkTo }: Pick<FilesProps, "findings" | "linkTo">): ReactNode {
  if (findings.length === 0) return null;
  return (
    <ul className="bullets" aria-label="Findings">
      {numbered(findings).map(([at, { text, file, line }]) => (
        <li key={at} className={line ? undefined : "prose"}>
          {line ? (
            <a className="brief" href={linkTo({ file: file?.path, line })}>
              {text}
            </a>
          ) : (
            <>
              {text} {file && <a href={linkTo({ file: file.path })}>Go to the file</a>}
            </>
          )}
        </li>
      ))}
    </ul>
  );
}

interface DiffViewProps extends Pick<FilesProps, "findings" | "layout" | "linkTo"> {
  candidate: Candidate;
  tree: RunTree;
  reading: Reading;
}

export function DiffView({ candidate, tree, reading, ...shown }: DiffViewProps): ReactNode {
  const { files, patch } = reading;
  const marks = useMemo(
    () => testMarks(files, { tree, candidate, guessed: patch?.tests ?? [] }),
    [files, tree, candidate, patch],
  );
  const mayComment = use(CommentsContext) !== undefined;
  return (
    <section aria-label="The change" className="stack">
      <div className="row">
        <h3>{files.length > 0 ? `${count(files.length, "file")} changed` : "The change"}</h3>
        {files.length > 0 && <Size {...sizeOf(files)} />}
        {files.length > 0 && mayComment && (
          <small>Choose a line's number to comment on it. The up and down keys move between the numbers.</small>
        )}
      </div>
      <PatchNotes runId={candidate.runId} reading={reading} />
      {files.length > 0 && <Files files={files} marks={marks} {...shown} />}
    </section>
  );
}
