/**
 * A page as plain data, which becomes the HTML file or the UI's elements. A string is always text. A link's `href` is a
 * place in the page, and its `data-run` names the run that the UI opens instead.
 */
export type ViewNode = string | { tag: string; attributes: Record<string, string | number>; children: ViewNode[] };

type Child = ViewNode | false | undefined | readonly Child[];

export function h(
  tag: string,
  attributes: Record<string, string | number | undefined> = {},
  ...children: Child[]
): ViewNode {
  const given = Object.entries(attributes).filter(
    (entry): entry is [string, string | number] => entry[1] !== undefined,
  );
  const flat = (children as unknown[]).flat(Infinity).filter(Boolean) as ViewNode[];
  return { tag, attributes: Object.fromEntries(given), children: flat };
}
