import { createContext, type KeyboardEvent, type ReactNode, use, useEffect, useMemo, useRef } from "react";
import { keep, readKept, useKept } from "../kept.js";
import { isSubmitKey } from "../parts.js";
import { type Comments, type LineComment, placeOf } from "./feedback.js";

type Spot = Pick<LineComment, "path" | "key" | "code">;

/** Its identity does not change, so typing draws no line anew. */
export interface CommentEditor {
  /** Opens the editor of a line's comment, new or not. */
  open(line: Omit<LineComment, "text" | "draft">): void;
  /** A comment that is left with neither text nor draft is removed. */
  change(spot: Spot, to: Partial<Pick<LineComment, "text" | "draft">>): void;
  setGeneral(general: string): void;
  clear(): void;
}

const none: Comments = { general: "", lines: [] };
const keyOf = (runId: string): string => `comments:${runId}`;
const isAt = (spot: Spot, { path, key, code }: Spot): boolean =>
  spot.path === path && spot.key === key && spot.code === code;

/** The comment whose editor was opened last. One that a reload brings back must not take the focus. */
let opened: Spot | undefined;

export const CommentsContext = createContext<{ comments: Comments; editor: CommentEditor } | undefined>(undefined);

/** They are kept in the browser until a revision has started from them. */
export function useComments(runId: string): { comments: Comments; editor: CommentEditor } {
  const [comments] = useKept(keyOf(runId), none, "browser");
  const editor = useMemo((): CommentEditor => {
    const read = (): Comments => readKept(keyOf(runId), "browser") ?? none;
    const write = (part: Partial<Comments>): void => keep(keyOf(runId), { ...read(), ...part }, "browser");
    return {
      open(line) {
        const { lines } = read();
        const { text = "", draft = text } = lines.find((comment) => isAt(comment, line)) ?? {};
        opened = line;
        write({ lines: [...lines.filter((comment) => !isAt(comment, line)), { ...line, text, draft }] });
      },
      change(spot, to) {
        const lines = read().lines.map((comment) => (isAt(comment, spot) ? { ...comment, ...to } : comment));
        write({ lines: lines.filter(({ text, draft }) => text || draft !== undefined) });
      },
      setGeneral: (general) => write({ general }),
      clear: () => keep(keyOf(runId), undefined, "browser"),
    };
  }, [runId]);
  return useMemo(() => ({ comments, editor }), [comments, editor]);
}

export function CommentBox({ spot }: { spot: Spot }): ReactNode {
  const { comments, editor } = use(CommentsContext) ?? {};
  const box = useRef<HTMLDivElement>(null);
  const comment = comments?.lines.find((one) => isAt(one, spot));
  const isEdited = comment?.draft !== undefined;
  useEffect(() => {
    if (!isEdited || !opened || !isAt(opened, spot)) return;
    opened = undefined;
    const area = box.current?.querySelector("textarea");
    area?.focus();
    area?.setSelectionRange(area.value.length, area.value.length);
  }, [isEdited, spot]);
  if (!comment || !editor) return null;

  const close = (text: string): void => {
    box.current?.closest(".block")?.querySelector<HTMLElement>(`[data-line="${spot.key}"]`)?.focus();
    editor.change(spot, { text: text.trim(), draft: undefined });
  };
  const { text, draft } = comment;
  if (draft === undefined) {
    return (
      <div ref={box} className="remark stack tight">
        <div className="row">
          <strong className="grow">Your comment</strong>
          <button type="button" onClick={() => editor.open(comment)}>
            Edit
          </button>
          <button type="button" onClick={() => close("")}>
            Delete
          </button>
        </div>
        <p className="prose">{text}</p>
      </div>
    );
  }
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isSubmitKey(event)) {
      event.preventDefault();
      close(draft);
    }
    // Escape never throws words away.
    if (event.key === "Escape" && !event.nativeEvent.isComposing) close(draft.trim() || text);
  };
  return (
    <div ref={box} className="remark stack tight">
      <textarea
        aria-label={`Your comment on ${placeOf(comment)}`}
        placeholder="What should be different here?"
        rows={3}
        value={draft}
        onChange={(event) => editor.change(spot, { draft: event.target.value })}
        onKeyDown={onKeyDown}
      />
      <div className="row end">
        <small className="grow">Nothing is sent until you choose Revise.</small>
        <button type="button" onClick={() => close(text)}>
          Cancel
        </button>
        <button type="button" className="primary" onClick={() => close(draft)}>
          Save comment
        </button>
      </div>
    </div>
  );
}
