export const rootNodeId = "root";

/** A node id has no `/`, so task ids built from different nodes never collide. */
export function isNodeId(id: string): boolean {
  return /^[A-Za-z0-9][\w.-]{0,63}$/.test(id) && id !== rootNodeId;
}

/** Names a node among all nodes of a run. The root's key is the id of its Trellis. */
export function nodeKey(place: { author: string; generation: number; node: string }): string {
  return `${place.author}/g${place.generation}/${place.node}`;
}

/** The id of one task of the node with this key, such as `trellis/g0/fix:worker`. Read it, never parse it. */
export function taskId(place: { key: string; step: string; generation?: number }): string {
  return `${place.key}:${place.step}${place.generation === undefined ? "" : `-${place.generation}`}`;
}
