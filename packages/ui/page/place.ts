// Where a person is on the page: the scroll position of each address, and the focus.

import { type RefObject, useEffect, useLayoutEffect, useRef } from "react";
import { keep, readKept, type Scope } from "./kept.js";
import { currentRoute, hrefOf, type Route } from "./route.js";

history.scrollRestoration = "manual";

const mostPositions = 100;

const positionsIn = (scope: Scope): [string, number][] => readKept("scroll", scope) ?? [];

interface ScrollOptions {
  key: string;
  returning: boolean;
  scope: Scope;
  /** While it is false, the position is neither kept nor changed. */
  applies(): boolean;
}

/**
 * Keeps how far the page is scrolled. With `returning` it first goes to where it was, as soon as
 * enough has loaded, unless a person moves first. Returns how to stop.
 */
function keepScroll({ key, returning, scope, applies }: ScrollOptions): () => void {
  const element = document.documentElement;
  const leaving = new AbortController();
  let wanted = returning ? new Map(positionsIn(scope)).get(key) : undefined;
  let reached = 0;
  const observer = new MutationObserver(approach);
  function arrive(): void {
    wanted = undefined;
    observer.disconnect();
  }
  function approach(): void {
    if (wanted === undefined || !applies()) return;
    element.scrollTop = wanted;
    reached = element.scrollTop;
    if (Math.abs(reached - wanted) < 1) arrive();
  }
  if (wanted !== undefined) observer.observe(element, { childList: true, subtree: true, attributes: true });
  approach();
  for (const type of ["wheel", "keydown", "pointerdown"])
    window.addEventListener(type, arrive, { signal: leaving.signal, passive: true });
  function save(): void {
    // Dragging the scroll bar sends no other event. A page that shrinks also scrolls, but stays at its end.
    const { scrollTop, scrollHeight, clientHeight } = element;
    if (scrollTop < Math.min(reached, scrollHeight - clientHeight) - 1) arrive();
    if (wanted !== undefined || !applies()) return;
    const others = positionsIn(scope).filter(([name]) => name !== key);
    keep("scroll", [...others.slice(1 - mostPositions), [key, scrollTop]], scope);
  }
  window.addEventListener("scroll", save, leaving);
  return () => {
    leaving.abort();
    arrive();
  };
}

/** Whether this entry of the history has been shown before, as after Back or a reload. */
function markVisited(): boolean {
  const visited = history.state?.visited === true;
  history.replaceState({ ...history.state, visited: true }, "");
  return visited;
}

/** A review notes its own position in the address, since it draws only what is near the view. */
const scrollsItself = (route: Route): boolean => route.run !== undefined && ("y" in route || "file" in route);

/** Another `place` opens where it was left, or at its top. A move within one scrolls only on the way back. */
export function useKeptPlace(route: Route, place: string, main: RefObject<HTMLElement | null>): void {
  const key = hrefOf(route);
  const shown = useRef<string>(undefined);
  useLayoutEffect(() => {
    const [visited, arrived] = [markVisited(), shown.current !== place];
    if (arrived && shown.current !== undefined) {
      window.scrollTo(0, 0);
      if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
    }
    shown.current = place;
    const applies = (): boolean => hrefOf(currentRoute()) === key && !scrollsItself(currentRoute());
    // A bookmark opens where it was left. The inbox opens at its top in a new tab, since what is new is there.
    const scope = key === hrefOf({}) || key === hrefOf({ page: "runs" }) ? "tab" : "browser";
    return keepScroll({ key, returning: visited || arrived, scope, applies });
  }, [key, place, main]);
}

function focusAnyway(element: HTMLElement): boolean {
  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  return document.activeElement === element;
}

/** When the focused control is removed or disabled, the focus goes to the nearest part around it that is still there. */
export function useHeldFocus(main: RefObject<HTMLElement | null>): void {
  useEffect(() => {
    let path: HTMLElement[] = [];
    const note = (event: FocusEvent): void => {
      path = event.composedPath().filter((each) => each instanceof HTMLElement);
    };
    const observer = new MutationObserver(() => {
      const [last, ...around] = path;
      const active = document.activeElement;
      if (!last || (last.isConnected && !last.matches(":disabled"))) return;
      if (active === document.body || active === last)
        [...around.filter((each) => main.current?.contains(each)), main.current].some(
          (each) => each && focusAnyway(each),
        );
    });
    document.addEventListener("focusin", note);
    observer.observe(document.body, { childList: true, subtree: true, attributeFilter: ["disabled"] });
    return () => {
      document.removeEventListener("focusin", note);
      observer.disconnect();
    };
  }, [main]);
}
