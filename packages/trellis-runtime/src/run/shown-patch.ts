import { isUtf8 } from "node:buffer";
import type { ChangeReader, Range } from "@espalier/workspace";
import { visibleText } from "../view/visible.js";

/** A file that git takes for binary is looked at again only within these limits. */
const maxFiles = 100;
const maxFileBytes = 2 ** 20;

/**
 * A change as the command and the page show it to a person. One NUL makes git call a source file binary and hide all its
 * lines, so such a file is shown as text if it is UTF-8.
 */
export async function shownPatch(workspace: ChangeReader, range: Range, maxBytes?: number): Promise<string> {
  let shown = visibleText(await workspace.patch(range, { maxBytes }));
  const binary = (await workspace.measure(range)).filter((file) => file.binary);
  for (const { path } of binary.slice(0, maxFiles)) {
    const lines = await workspace.patch(range, { paths: [path], text: true, maxBytes: maxFileBytes });
    if (lines.length === maxFileBytes || !isUtf8(lines)) continue;
    shown = shown.replace(visibleText(await workspace.patch(range, { paths: [path] })), () => visibleText(lines));
  }
  return shown;
}
