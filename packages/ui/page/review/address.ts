// The review's part of the address, and the place in the diff that it names.

import { type RefObject, useEffect, useLayoutEffect, useState } from "react";
import { currentRoute, hrefOf, type Route } from "../route.js";

/** A line, a file or else the page's top, and how many pixels above the top of the window it is. */
export interface Position {
  file?: string;
  line?: string;
  y?: string;
}

export interface ReviewRoute extends Route, Position {
  /** The start of a commit that the run saved. Absent: its result. */
  change?: string;
  /** What `compare` is compared with. Absent: this run's result. */
  left?: string;
}

export const reviewHref = (route: ReviewRoute): string => hrefOf(route);
export const noPosition: Position = { file: undefined, line: undefined, y: undefined };

/** What lies above this is hidden by the bars that stay at the top. */
const readingLine = 100;
const restMs = 150;

const inView = (parent: Element | null | undefined, selector: string): HTMLElement | undefined =>
  [...(parent?.querySelectorAll<HTMLElement>(selector) ?? [])].find(
    (element) => element.getBoundingClientRect().bottom > readingLine,
  );

/** Pixels alone would not do, since the blocks that are not drawn have only a guess for their height. */
function positionIn(root: HTMLElement): Position {
  const file = root.getBoundingClientRect().top <= readingLine ? inView(root, "[data-file]") : undefined;
  if (!file) return { ...noPosition, y: scrollY > 0 ? String(Math.round(scrollY)) : undefined };
  const line = inView(inView(file, ".block"), "[data-line]");
  const y = String(-Math.round((line ?? file).getBoundingClientRect().top));
  return { file: file.dataset.file, line: line?.dataset.line, y };
}

function moveTo(root: HTMLElement, { file: path, line: key, y }: Position): void {
  const file = [...root.querySelectorAll<HTMLElement>("[data-file]")].find(({ dataset }) => dataset.file === path);
  const line = key ? file?.querySelector<HTMLElement>(`[data-line="${CSS.escape(key)}"]`) : undefined;
  const anchor = line ?? file;
  if (!anchor) {
    if (!path && y) scrollTo(0, Number(y) || 0);
    return;
  }
  anchor.scrollIntoView({ block: line ? "center" : "start" });
  if (y) scrollBy(0, anchor.getBoundingClientRect().top + (Number(y) || 0));
  else (line ?? anchor.querySelector("button"))?.focus({ preventScroll: true });
}

/**
 * Goes to the position in the address, and notes each later one there. `target` is the latest that a person has
 * followed a link or the history to, whose line the caller must draw at once. `file` is the one in view.
 */
export function usePosition(root: RefObject<HTMLElement | null>): { target: ReviewRoute; file?: string } {
  const [target, setTarget] = useState<ReviewRoute>(currentRoute);
  const [file, setFile] = useState(target.file);
  useEffect(() => {
    const follow = (): void => setTarget(currentRoute());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);

  useLayoutEffect(() => {
    const element = root.current;
    if (!element) return undefined;
    moveTo(element, target);
    setFile(target.file);
    const leaving = new AbortController();
    let [arrivedAt, address, timer] = [scrollY, location.hash, 0];
    const note = (): void => {
      clearTimeout(timer);
      timer = 0;
      // The address may be another page's already.
      if (scrollY === arrivedAt || location.hash !== address) return;
      const position = positionIn(element);
      history.replaceState(history.state, "", reviewHref({ ...currentRoute(), ...position }));
      [arrivedAt, address] = [Number.NaN, location.hash];
      setFile(position.file);
    };
    const scrolled = ({ target: moved }: Event): void => {
      if (moved !== document) return;
      if (!timer) note();
      clearTimeout(timer);
      timer = window.setTimeout(note, restMs);
    };
    const listening = { capture: true, passive: true, signal: leaving.signal };
    addEventListener("scroll", scrolled, listening);
    addEventListener("click", () => timer && note(), listening);
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [root, target]);
  return { target, file };
}
