import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useRef } from "react";

const rowHeight = 30;

interface LongListProps<Item> {
  label: string;
  items: readonly Item[];
  row(item: Item): ReactNode;
}

/** Draws only the rows near the view, so its cost does not grow with the list. */
export function LongList<Item>({ label, items, row }: LongListProps<Item>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 8,
  });
  return (
    <div ref={scroller} className="long-list">
      <ol aria-label={label} style={{ height: virtual.getTotalSize() }}>
        {virtual.getVirtualItems().map(({ index, start }) => (
          <li
            key={index}
            aria-posinset={index + 1}
            aria-setsize={items.length}
            style={{ top: start, height: rowHeight }}
          >
            {row(items[index] as Item)}
          </li>
        ))}
      </ol>
    </div>
  );
}
