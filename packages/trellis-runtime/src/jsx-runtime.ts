import type { Component, Element as WorkflowElement } from "./workflow/elements.js";

export { createElement as jsx, createElement as jsxs, Fragment } from "./workflow/elements.js";

export declare namespace JSX {
  type Element = WorkflowElement;
  type ElementType = Component;
  interface ElementChildrenAttribute {
    children: unknown;
  }
  interface IntrinsicAttributes {
    /** Ignored. Tasks are known by their ids. */
    key?: unknown;
  }
}
