import { useSyncExternalStore } from "react";

/** All that a reload or a link must bring back. It lives in the address, after the `#`. */
export interface Route {
  /** `runs` is the inbox, as is an address with no page. */
  page?: "runs" | "memory" | "experiments";
  run?: string;
  tab?: string;
  step?: string;
  /** The pane of the selected step. */
  pane?: string;
  /** How a diff is laid out, and the file at which it opens. */
  view?: string;
  file?: string;
  /** The run that this run is compared with. */
  compare?: string;
  bank?: string;
  /** How a memory search matches. */
  mode?: string;
  q?: string;
  experiment?: string;
  by?: string;
  /** The two arms to compare. */
  arm?: string;
  against?: string;
}

export function hrefOf(route: Route): string {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value !== undefined))}`;
}

export function go(route: Route): void {
  location.hash = hrefOf(route);
}

/** Changes the address with no new entry in the history, as for each letter of a search. */
export function replace(route: Route): void {
  history.replaceState(null, "", hrefOf(route));
  window.dispatchEvent(new Event("hashchange"));
}

function subscribe(notify: () => void): () => void {
  window.addEventListener("hashchange", notify);
  return () => window.removeEventListener("hashchange", notify);
}

export const currentRoute = (): Route => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function useRoute(): Route {
  useSyncExternalStore(subscribe, () => location.hash);
  return currentRoute();
}
