import { posix } from "node:path";
import type { DetectedCheck, Files } from "../types.js";

/** What is on the user's machine, beyond the files that git tracks. */
export interface Disk {
  /** The path is absolute, or relative to the project's folder. Git may ignore it, as it does `.venv`. */
  exists(path: string): boolean;
  /** The variables that lead to programs and caches. Those of this process by default. */
  env?: Record<string, string | undefined>;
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

export const isOnPath = ({ env, exists }: Disk, program: string): boolean =>
  (env?.PATH ?? "").split(":").some((dir) => posix.isAbsolute(dir) && exists(posix.join(dir, program)));

/** Whether a path from the project's files can stand in a command as it is. */
export const isPlainPath = (path: string): boolean => /^[\w.][\w./-]{0,200}$/.test(path);
