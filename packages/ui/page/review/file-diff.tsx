import { type KeyboardEvent, memo, type ReactNode, startTransition, useEffect, useMemo, useRef, useState } from "react";
import { type ChangeData, Diff, type GutterOptions, getChangeKey } from "react-diff-view";
import { Badge, numbered, Size } from "../parts.js";
import { useColours } from "./colours.js";
import { CommentBox, type CommentEditor } from "./comments.js";
import { type Block, blocksOf, type DiffFile, type Layout, lineOf } from "./diff-files.js";
import { placeOf } from "./feedback.js";
import type { TestMark } from "./test-marks.js";
import "./diff.css";

/** What is shown with a file. It is plain data, so that only the files whose part has changed are drawn anew. */
export interface Remarks {
  mark?: TestMark;
  findings?: { line: string; text: string }[];
  /** The keys of the lines that have a person's comment. */
  comments?: string[];
  /** The key of a line that must be drawn although it is out of view. */
  wanted?: string;
}

interface FileProps {
  file: DiffFile;
  layout: Layout;
  remarks?: Remarks;
  /** Absent where no comment can be made. */
  editor?: CommentEditor;
  /** How many of its first rows are drawn without waiting for the view. */
  eagerRows: number;
}

/** As in diff.css. */
const [rowHeight, headHeight, hunkHeight] = [20, 37, 28];
const heightOf = ({ rows, opensHunk }: Block): number => rows * rowHeight + (opensHunk ? hunkHeight : 0);
const signs = { insert: "+", delete: "−", normal: " " };

const approaching = new WeakMap<Element, () => void>();
const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) approaching.get(target)?.();
  },
  { rootMargin: "900px 0px" },
);

/** A file has one stop for Tab, and the arrow keys go from line to line. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const lines = [...(event.currentTarget.closest(".files")?.querySelectorAll<HTMLElement>("button[data-line]") ?? [])];
  lines[lines.indexOf(event.currentTarget) + step]?.focus();
}

function Lines({ file, block, layout, remarks = {}, editor }: Omit<FileProps, "eagerRows"> & { block: Block }) {
  const { hunk, changes } = block;
  const hunks = useMemo(() => [{ ...hunk, changes }], [hunk, changes]);
  const tokens = useColours(file.path, block);
  const renderGutter = useMemo(() => {
    const isOneSided = layout === "split" && file.type !== "modify";
    return ({ change, side, renderDefault }: GutterOptions): ReactNode => {
      if (!isOneSided && side !== (change.type === "delete" ? "old" : "new")) return renderDefault();
      const key = getChangeKey(change);
      if (!editor) return <span data-line={key}>{renderDefault()}</span>;
      const line = { path: file.localPath, key, line: lineOf(change), removed: change.type === "delete" };
      return (
        <button
          type="button"
          data-line={key}
          aria-label={`Comment on ${placeOf(line)}`}
          tabIndex={change === file.hunks[0]?.changes[0] ? 0 : -1}
          onClick={() => editor.open({ ...line, code: change.content })}
          onKeyDown={moveFocus}
        >
          {renderDefault()}
        </button>
      );
    };
  }, [file, layout, editor]);
  const widgetOf = (change: ChangeData): [string, ReactNode][] => {
    const key = getChangeKey(change);
    const findings = remarks.findings?.filter(({ line }) => line === key) ?? [];
    const hasComment = remarks.comments?.includes(key);
    if (findings.length === 0 && !hasComment) return [];
    const widget = (
      <div className="remarks stack tight">
        {numbered(findings).map(([at, { text }]) => (
          <div key={at} className="remark finding doubtful stack tight">
            <strong>The reviewer's finding</strong>
            <p className="prose">{text}</p>
          </div>
        ))}
        {hasComment && <CommentBox spot={{ path: file.localPath, key, code: change.content }} />}
      </div>
    );
    return [[key, widget]];
  };
  return (
    <Diff
      viewType={layout}
      diffType={file.type}
      hunks={hunks}
      tokens={tokens}
      widgets={Object.fromEntries(changes.flatMap(widgetOf))}
      renderGutter={renderGutter}
      optimizeSelection
    />
  );
}

/** Until it nears the view it is plain text, which costs little and which the browser's search still finds. */
function LazyBlock({ eager, ...props }: Omit<FileProps, "eagerRows"> & { block: Block; eager: boolean }): ReactNode {
  const { block, remarks: { wanted } = {} } = props;
  const element = useRef<HTMLDivElement>(null);
  const [drawn, setDrawn] = useState(eager);
  if (!drawn && wanted && block.changes.some((change) => getChangeKey(change) === wanted)) setDrawn(true);
  useEffect(() => {
    const own = element.current;
    if (drawn || !own) return undefined;
    approaching.set(own, () => startTransition(() => setDrawn(true)));
    nearView.observe(own);
    return () => nearView.unobserve(own);
  }, [drawn]);
  return (
    <div
      ref={element}
      className={eager ? "block" : "block far"}
      style={{ containIntrinsicHeight: `auto ${heightOf(block)}px` }}
    >
      {block.opensHunk && <p className="hunk mono clip">{block.hunk.content}</p>}
      {drawn ? (
        <Lines {...props} />
      ) : (
        <pre data-line={getChangeKey(block.changes[0] as ChangeData)} style={{ height: block.rows * rowHeight }}>
          {block.changes.map(({ type, content }) => `${signs[type]} ${content}`).join("\n")}
        </pre>
      )}
    </div>
  );
}

function WholeFile({ eagerRows, ...props }: FileProps): ReactNode {
  const { file, layout, remarks: { mark, wanted } = {} } = props;
  const [folded, setFolded] = useState(false);
  useEffect(() => void (wanted && setFolded(false)), [wanted]);
  const blocks = useMemo(() => blocksOf(file, layout), [file, layout]);
  const height = blocks.reduce((sum, block) => sum + heightOf(block), headHeight);
  let rowsAbove = 0;
  return (
    <div
      className={`file ${eagerRows > 0 ? "" : "far"} ${mark ? `marked ${mark.tone}` : ""}`}
      data-file={file.path}
      style={{ containIntrinsicHeight: `auto ${height}px` }}
    >
      <div className="file-head row">
        <button type="button" className="mono" aria-expanded={!folded} onClick={() => setFolded(!folded)}>
          {file.path}
        </button>
        {file.type !== "modify" && <small>{file.type === "add" ? "new" : "deleted"}</small>}
        <Size {...file} />
        {mark && <Badge {...mark} />}
      </div>
      {!folded && file.notes.length > 0 && <p className="hunk">{file.notes.join(" ")}</p>}
      {!folded &&
        numbered(blocks).map(([at, block]) => {
          const eager = rowsAbove < eagerRows;
          rowsAbove += block.rows;
          return <LazyBlock key={`${layout} ${at}`} {...props} block={block} eager={eager} />;
        })}
    </div>
  );
}

export const FileDiff = memo(
  WholeFile,
  (before, now) =>
    before.file === now.file &&
    before.layout === now.layout &&
    before.editor === now.editor &&
    JSON.stringify(before.remarks) === JSON.stringify(now.remarks),
);

/** What `eagerRows` is for each file, so that a small diff, and the start of a large one, is drawn at once. */
export function eagerRowsOf(files: readonly DiffFile[]): number[] {
  let left = 150;
  return files.map(({ hunks }) => {
    const own = left;
    left -= hunks.reduce((sum, { changes }) => sum + changes.length, 2);
    return own;
  });
}
