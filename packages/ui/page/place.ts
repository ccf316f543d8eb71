// Where a person is on the page: the scroll position of each address, and the focus.

import { type RefObject, useEffect, useLayoutEffect, useRef } from "react";
import { keepScroll } from "./kept.js";
import { currentRoute, hrefOf, type Route } from "./route.js";

history.scrollRestoration = "manual";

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
    return keepScroll(document.documentElement, { key, returning: visited || arrived, scope, applies });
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
