import {
  Controls,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  type Viewport,
} from "@xyflow/react";
import { createContext, type ReactNode, use, useLayoutEffect, useMemo, useRef, useState } from "react";
import { type Box, type Layout, layOut, type Size } from "../model/layout.js";
import type { Group } from "../model/step.js";
import { Mark } from "../parts.js";

export interface Picking {
  selected?: string;
  select(step: string): void;
}

type BoxNode = Node<{ box: Box }>;

const margin = 20;
/** Past this, only what is in view is drawn, and the timeline is the keyboard's way to every step. */
const mostDrawn = 200;

const Picker = createContext<Picking & { reveal(box: Box): void }>({ select() {}, reveal() {} });

function BoxView({ data: { box } }: NodeProps<BoxNode>): ReactNode {
  const { selected, select, reveal } = use(Picker);
  const { block } = box;
  return (
    <>
      <Handle type="target" position={Position.Top} isConnectable={false} />
      {block.shape === "step" ? (
        <button
          type="button"
          className={`card ${block.tone}`}
          aria-pressed={block.id === selected}
          onClick={() => select(block.id)}
          onFocus={(event) => event.target.matches(":focus-visible") && reveal(box)}
        >
          <Mark tone={block.tone} />
          <span className="clip">
            <strong>{block.name}</strong> <small>{block.kind}</small>
          </span>
          <span className="clip tinted small">{block.words}</span>
        </button>
      ) : (
        <div className={`frame ${block.shape}`}>
          <small className="clip">{block.label}</small>
        </div>
      )}
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </>
  );
}

const nodeTypes = { box: BoxView };

function elementsOf({ boxes, links }: Layout): { nodes: BoxNode[]; edges: Edge[] } {
  const nodes = boxes.map((box): BoxNode => {
    const { block, x, y, width, height } = box;
    const handles: BoxNode["handles"] = [
      { type: "target", position: Position.Top, x: width / 2, y: 0, width: 0, height: 0 },
      { type: "source", position: Position.Bottom, x: width / 2, y: height, width: 0, height: 0 },
    ];
    return {
      id: block.id,
      type: "box",
      position: { x, y },
      width,
      height,
      measured: { width, height },
      handles,
      data: { box },
    };
  });
  const markerEnd = { type: MarkerType.ArrowClosed, color: "#88928c" };
  return {
    nodes,
    edges: links.map(({ from, to }) => ({
      id: `${from} to ${to}`,
      source: from,
      target: to,
      type: "straight",
      markerEnd,
    })),
  };
}

/** All of the graph if it stays readable. Otherwise as much as fits around `focus`. */
function framing(layout: Layout, pane: Size, focus: Box | undefined): Viewport {
  const [width, height] = [pane.width - 2 * margin, pane.height - 2 * margin];
  const zoom = Math.max(0.8, Math.min(1, width / layout.width, height / layout.height));
  const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(most, value));
  const slack = Math.max(0, (layout.width * zoom - width) / 2);
  const centre = focus ? { x: focus.x + focus.width / 2, y: focus.y + focus.height / 2 } : { x: 0, y: 0 };
  return {
    zoom,
    x: pane.width / 2 - clamp(centre.x * zoom, -slack, slack),
    y: margin - clamp(centre.y * zoom - height / 2, 0, Math.max(0, layout.height * zoom - height)),
  };
}

export function Graph({ flow, selected, select }: Picking & { flow: Group }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const [pane, setPane] = useState<Size>();
  const [held, hold] = useState<Viewport>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setPane(entry?.contentRect));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  const layout = useMemo(() => layOut(flow), [flow]);
  const { nodes, edges } = useMemo(() => elementsOf(layout), [layout]);
  const framed = useMemo(
    () =>
      pane &&
      framing(
        layout,
        pane,
        layout.boxes.find(({ block }) => block.id === selected),
      ),
    [layout, pane, selected],
  );
  const viewport = held ?? framed;
  // It does not depend on the viewport, so a pan redraws no card.
  const picker = useMemo(
    () => ({
      selected,
      reveal: (box: Box) => hold(pane && framing(layout, pane, box)),
      select(step: string) {
        hold((earlier) => earlier ?? framed);
        select(step);
      },
    }),
    [selected, select, layout, pane, framed],
  );
  return (
    <div ref={element} className="graph">
      <Picker value={picker}>
        {viewport && (
          <ReactFlow
            aria-label="Graph of the run"
            nodes={nodes}
            edges={edges}
            nodeTypes={nodeTypes}
            viewport={viewport}
            onViewportChange={hold}
            onlyRenderVisibleElements={nodes.length > mostDrawn}
            minZoom={0.2}
            maxZoom={1.5}
            panOnScroll
            nodesDraggable={false}
            nodesConnectable={false}
            nodesFocusable={false}
            edgesFocusable={false}
            elementsSelectable={false}
            panActivationKeyCode={null}
            disableKeyboardA11y
          >
            <Controls showInteractive={false} />
          </ReactFlow>
        )}
      </Picker>
    </div>
  );
}
