import type { DetectedCheck, Files } from "../types.js";

/** Tells whether a path exists in the project's folder, even if git ignores it, as it does `.venv`. */
export interface Disk {
  exists(path: string): boolean;
}

/** A project's files, as the search for its checks needs them. */
export interface Project extends Files, Disk {
  has(path: string): boolean;
}

export type Finder = (project: Project) => Promise<DetectedCheck[]>;

/** The first of the files that the project's folder has, or else the nearest folder above it, as in a workspace. */
export function nearest(project: Project, names: readonly string[]): string | undefined {
  const levels = Array.from({ length: 8 }, (_, level) => "../".repeat(level));
  return levels.flatMap((up) => names.map((name) => up + name)).find(project.has);
}
