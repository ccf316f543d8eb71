import { type ReactNode, useMemo } from "react";
import type { ShownPatch } from "../../src/review-wire.js";
import { runPath, useGet } from "../api.js";
import { Problem } from "../parts.js";
import { type DiffFile, filesOf } from "../review/diff-files.js";
import { eagerRowsOf, FileDiff } from "../review/file-diff.js";

interface Range {
  from: string;
  to: string;
}

export interface Reading {
  /** Absent until it has arrived, and where there is no change. */
  patch?: ShownPatch;
  files: DiffFile[];
  error?: string;
}

type Shown = (reading: Reading) => ReactNode;

function Loading({ path, children }: { path: string; children: Shown }): ReactNode {
  const { data: patch, error } = useGet<ShownPatch>(path, { fixed: true });
  const files = useMemo(() => (patch ? filesOf(patch) : []), [patch]);
  return children({ patch, files, error });
}

/** Gives its children the files of a range, and never those of the range before. */
export function WithPatch({ runId, range, children }: { runId: string; range?: Range; children: Shown }): ReactNode {
  if (!range) return children({ files: [] });
  const path = `${runPath(runId, "diff")}?${new URLSearchParams({ from: range.from, to: range.to })}`;
  return (
    <Loading key={path} path={path}>
      {children}
    </Loading>
  );
}

/** What stands in place of a diff, or limits it. */
export function PatchNotes({ runId, reading }: { runId: string; reading: Reading }): ReactNode {
  const { patch, error } = reading;
  if (!patch) return error ? <Problem>{error}</Problem> : <small>Reading the change…</small>;
  return (
    <>
      {patch.notice && <p className="notice stopped">{patch.notice}</p>}
      {patch.shortened && (
        <p className="notice doubtful">
          The change is too large to show whole, so files are missing at the end. <code>espalier diff {runId}</code>{" "}
          prints it all.
        </p>
      )}
      {patch.text === "" && !patch.shortened && !patch.gone && <small>No file differs.</small>}
    </>
  );
}

function FileDiffs({ files }: { files: readonly DiffFile[] }): ReactNode {
  const eagerRows = eagerRowsOf(files);
  return files.map((file, at) => (
    <FileDiff key={file.index} file={file} layout="unified" eagerRows={eagerRows[at] ?? 0} />
  ));
}

export function Change({ runId, ...range }: { runId: string } & Range): ReactNode {
  return (
    <WithPatch runId={runId} range={range}>
      {(reading) => (
        <div className="files stack">
          <PatchNotes runId={runId} reading={reading} />
          <FileDiffs files={reading.files} />
        </div>
      )}
    </WithPatch>
  );
}
