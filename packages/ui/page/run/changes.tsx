import { resultRange, unmergedChanges } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo } from "react";
import { Decoration, Diff, type FileData, Hunk, parseDiff } from "react-diff-view";
import type { Patch } from "../../src/wire.js";
import { runPath, useGet } from "../api.js";
import type { RunState } from "../live-run.js";
import { Empty, Fold, numbered, Problem, Section } from "../parts.js";

const mostOpenLines = 400;
const mostOpenFiles = 20;

function FileDiff({ file, open }: { file: FileData; open: boolean }): ReactNode {
  const lines = file.hunks.flatMap((hunk) => hunk.changes);
  const count = (type: string): number => lines.filter((line) => line.type === type).length;
  const title = (
    <>
      <span className="mono prose">{file.type === "delete" ? file.oldPath : file.newPath}</span>
      <span className="good tinted small">+{count("insert")}</span>
      <span className="bad tinted small">−{count("delete")}</span>
    </>
  );
  return (
    <div className="file">
      <Fold title={title} open={open && lines.length <= mostOpenLines}>
        {lines.length === 0 ? (
          <Empty>No lines to show: it is binary or empty, or only its mode changed.</Empty>
        ) : (
          <Diff viewType="unified" diffType={file.type} hunks={file.hunks}>
            {(hunks) =>
              hunks.flatMap((hunk) => [
                <Decoration key={`at ${hunk.content}`}>{hunk.content}</Decoration>,
                <Hunk key={hunk.content} hunk={hunk} />,
              ])
            }
          </Diff>
        )}
      </Fold>
    </div>
  );
}

export function Change({ runId, from, to }: { runId: string; from: string; to: string }): ReactNode {
  const { data, error } = useGet<Patch>(`${runPath(runId, "diff")}?${new URLSearchParams({ from, to })}`);
  const files = useMemo(() => (data?.text ? parseDiff(data.text) : []), [data]);
  if (error) return <Problem>{error}</Problem>;
  if (!data) return <small>Reading the change…</small>;
  return (
    <>
      {numbered(files).map(([index, file]) => (
        <FileDiff key={file.oldPath + file.newPath} file={file} open={index < mostOpenFiles} />
      ))}
      {data.shortened && (
        <p className="notice doubtful">
          The rest is too large to show. <code>espalier diff {runId}</code> prints it all.
        </p>
      )}
      {data.text === "" && !data.shortened && <small>No file differs.</small>}
    </>
  );
}

export function Changes({ state }: { state: RunState }): ReactNode {
  const { runId } = state.run;
  const [result, saved] = [resultRange(state.run), unmergedChanges(state, state.tree)];
  return (
    <div className="stack padded">
      {result ? <Change runId={runId} {...result} /> : <Empty>No change has been merged.</Empty>}
      {saved.length > 0 && (
        <Section title="Saved but not merged">
          {saved.map(({ name, from, to }) => (
            <Fold key={to} title={name}>
              <Change runId={runId} from={from} to={to} />
            </Fold>
          ))}
        </Section>
      )}
    </div>
  );
}
