// Parses JUnit XML, as the many tools that write it have it.

import { createReadStream } from "node:fs";
import type { TestResult } from "../types.js";
import { detached } from "./lines.js";

export interface TestCase extends Pick<TestResult, "status" | "message" | "file"> {
  /** Its class, or else the suite around it. */
  owner: string;
  name: string;
}

/** The parser gives each element as `{ tag: children, ":@": attributes }`. */
type Element = Record<string, unknown>;

const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };
const MARKS = /<!\[CDATA\[|\]\]>|<system-(?:out|err)>|<\/system-(?:out|err)>/g;
const LONGEST_MARK = "</system-out>".length;

/** A report's text without what the tests printed, which can be far larger than the rest. */
async function withoutPrinted(path: string): Promise<string> {
  const kept: string[] = [];
  let [rest, inData, printed] = ["", false, false];
  for await (const chunk of createReadStream(path, "utf8")) {
    const text = rest + chunk;
    let [from, scanned] = [0, 0];
    for (const { 0: mark, index } of text.matchAll(MARKS)) {
      scanned = index + mark.length;
      if (inData || mark === "<![CDATA[") inData = mark !== "]]>";
      else if (mark !== "]]>") {
        if (!printed) kept.push(detached(text.slice(from, index)));
        [from, printed] = [scanned, !mark.startsWith("</")];
      }
    }
    // A mark may lie across two chunks.
    const end = Math.max(scanned, text.length - LONGEST_MARK);
    if (!printed) kept.push(text.slice(from, end));
    rest = text.slice(end);
  }
  return kept.join("") + rest;
}

const decode = (text: string): string =>
  text.replace(/&(?:#(\d{1,6})|#x([\da-f]{1,5})|(\w{2,4}));/gi, (whole, decimal, hex, name) =>
    name ? (ENTITIES[name] ?? whole) : String.fromCodePoint(decimal ? Number(decimal) : Number.parseInt(hex, 16)),
  );

const attribute = (element: Element | undefined, name: string): string => decode(Object(element?.[":@"])[name] ?? "");
const childrenOf = (element: Element | undefined, tag: string): Element[] => (element?.[tag] as Element[]) ?? [];
const textOf = (children: Element[]): string =>
  children.map((child) => childrenOf(child, "#data")[0]?.["#text"] ?? decode(String(child["#text"] ?? ""))).join("");

function caseOf(element: Element, suite: Element | undefined): TestCase {
  const children = childrenOf(element, "testcase");
  const failure = children.find((child) => child.failure || child.error);
  const skipped =
    children.some((child) => child.skipped) || /^(skipped|notrun|disabled)$/.test(attribute(element, "status"));
  const found = {
    owner: attribute(element, "classname") || attribute(suite, "name"),
    name: attribute(element, "name"),
    file: attribute(element, "file") || attribute(suite, "file") || undefined,
  };
  if (!failure) return { ...found, status: skipped ? "skipped" : "passed" };
  const [type, summary] = [attribute(failure, "type"), attribute(failure, "message")];
  const text = textOf(childrenOf(failure, failure.failure ? "failure" : "error")).trim();
  const head = [!summary.includes(type) && type, summary].filter(Boolean).join(": ");
  const message = text.includes(summary) && text.includes(type) ? text : `${head}\n${text}`;
  return { ...found, status: "failed", message: detached(message.slice(0, 4000)) };
}

function* casesIn(elements: Element[], suite?: Element): Iterable<TestCase> {
  for (const element of elements) {
    if (element.testcase) yield caseOf(element, suite);
    yield* casesIn(childrenOf(element, "testsuite"), element);
    yield* casesIn(childrenOf(element, "testsuites"));
  }
}

/** Rejects a file that is cut short, or that is not a JUnit report. */
export async function readJunit(path: string): Promise<TestCase[]> {
  const { XMLParser, XMLValidator } = await import("fast-xml-parser");
  const text = (await withoutPrinted(path)).trim();
  const validity = XMLValidator.validate(text);
  if (validity !== true) throw new Error(`It is not well-formed XML: ${validity.err.msg}`);
  const elements: Element[] = new XMLParser({
    preserveOrder: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    parseTagValue: false,
    trimValues: false,
    processEntities: false,
    cdataPropName: "#data",
  }).parse(text);
  if (!elements.some((element) => element.testsuite || element.testsuites))
    throw new Error("It has no <testsuite> or <testsuites> element.");
  return [...casesIn(elements)];
}
