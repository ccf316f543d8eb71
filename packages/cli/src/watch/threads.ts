// What the comments on an issue or a pull request ask for.

import type { Comment } from "../forge/forge.js";
import { keyOf } from "./messages.js";

export interface Thread {
  number: number;
  comments: Comment[];
  /** The login that our comments carry. */
  self: string;
}

export const keysIn = ({ comments, self }: Thread): string[] => comments.flatMap((one) => keyOf(one, self) ?? []);

/** Bots with write access comment on everything, and nobody means their words as an answer or as feedback. */
const isPersons = (comment: Comment, self: string): boolean =>
  !comment.author.endsWith("[bot]") && keyOf(comment, self) === undefined && comment.body.trim() !== "";

const command = /^\s*\/revise\b[:\s]*/i;

/** The comments of people that follow our comment with this key. One that asks for a revision is no reply. */
export function repliesTo(key: string, { comments, self }: Thread): Comment[] {
  const at = comments.findIndex((comment) => keyOf(comment, self) === key);
  return at === -1
    ? []
    : comments.slice(at + 1).filter((comment) => isPersons(comment, self) && !command.test(comment.body));
}

/** Most comments in the thread of a pull request are talk, so only those that ask for a revision count. */
export function revisionRequests({ comments, self }: Thread, reviews: readonly Comment[]): Comment[] {
  return [...reviews, ...comments.filter(({ body }) => command.test(body))]
    .map((comment) => ({ ...comment, body: comment.body.replace(command, "") }))
    .filter((comment) => isPersons(comment, self))
    .sort((one, other) => one.at - other.at);
}

export function feedbackOf(comments: readonly Comment[]): string {
  const place = ({ path, line }: Comment): string => (path ? `On ${path}${line ? `, line ${line}` : ""}: ` : "");
  return comments.map((comment) => place(comment) + comment.body.replace(/\r\n?/g, "\n").trim()).join("\n\n");
}
