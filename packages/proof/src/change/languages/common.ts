// What the readers of several languages share.

import type { Syntax } from "../syntax.js";

/** Whether a loop checks something or declares tests, as opposed to building an input or an expectation. */
export const checksCases = (loop: Syntax): boolean =>
  /assert|expect|should|\brequire\.|\bt\.\w+\(|\b(it|test|describe|subTest|raises|check\w*|verify\w*)[(.]/i.test(
    loop.text,
  );

/** The child that follows the first child of this type. */
export function after(node: Syntax, type: string): Syntax | undefined {
  const at = node.children.findIndex((child) => child.type === type);
  return at === -1 ? undefined : node.children[at + 1];
}

export const titled = (node: Syntax | undefined): { text: string; node: Syntax } | undefined =>
  node && { text: node.text, node };
