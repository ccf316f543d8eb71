// A program only nests sequences and parallels, so it is laid out by its own shape, in linear time. New steps never
// reorder those that are already there.

import type { Block, Group } from "./step.js";

export interface Size {
  width: number;
  height: number;
}

export type Box = Size & { block: Block; x: number; y: number };

export interface Layout extends Size {
  /** Steps, and the frames of parallels and nested authors. A frame comes before what it holds. */
  boxes: Box[];
  links: { from: string; to: string }[];
}

const card: Size = { width: 224, height: 58 };
const gap = { down: 22, across: 12 };
const frame = { top: 28, side: 12 };

/** A wide parallel wraps, so that it stays readable. */
function rowsOf({ shape, children }: Group): Block[][] {
  const perRow = shape !== "parallel" ? 1 : children.length === 4 ? 2 : 3;
  const shown = children.filter((child) => child.shape !== "sequence" || child.children.length > 0);
  return Array.from({ length: Math.ceil(shown.length / perRow) }, (_, row) =>
    shown.slice(row * perRow, (row + 1) * perRow),
  );
}

function endOf(block: Block, side: 0 | -1): string {
  const inner = block.shape === "sequence" && block.children.at(side);
  return inner ? endOf(inner, side) : block.id;
}

export function layOut(root: Block): Layout {
  const sizes = new Map<Block, Size>();
  const boxes: Box[] = [];
  const links: Layout["links"] = [];
  const insetOf = ({ shape }: Group): typeof frame => (shape === "sequence" ? { top: 0, side: 0 } : frame);
  const rowGapOf = ({ shape }: Group): number => (shape === "parallel" ? gap.across : gap.down);

  function rowSize(row: Block[]): Size {
    const members = row.map(sizeOf);
    const width = members.reduce((sum, member) => sum + member.width + gap.across, -gap.across);
    return { width, height: Math.max(...members.map((member) => member.height)) };
  }

  function sizeOf(block: Block): Size {
    if (block.shape === "step") return card;
    const known = sizes.get(block);
    if (known) return known;
    const [rows, { top, side }, between] = [rowsOf(block).map(rowSize), insetOf(block), rowGapOf(block)];
    const size = {
      width: rows.reduce((most, row) => Math.max(most, row.width), card.width) + 2 * side,
      height: rows.reduce((sum, row) => sum + row.height + between, -between) + top + side,
    };
    sizes.set(block, size);
    return size;
  }

  function place(block: Block, x: number, y: number): void {
    const size = sizeOf(block);
    if (block.shape !== "sequence") boxes.push({ block, x, y, ...size });
    if (block.shape === "step") return;
    let top = y + insetOf(block).top;
    let previous: Block | undefined;
    for (const row of rowsOf(block)) {
      const { width, height } = rowSize(row);
      let left = x + (size.width - width) / 2;
      for (const member of row) {
        place(member, left, top);
        left += sizeOf(member).width + gap.across;
        if (previous && block.shape !== "parallel") links.push({ from: endOf(previous, -1), to: endOf(member, 0) });
        previous = member;
      }
      top += height + rowGapOf(block);
    }
  }

  // Centred on x = 0, so the spine stays where it is when the graph widens.
  place(root, -sizeOf(root).width / 2, 0);
  return { boxes, links, ...sizeOf(root) };
}
