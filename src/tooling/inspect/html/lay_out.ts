/** A layered drawing from left to right, where an edge that skips a column gets a lane and passes behind no box. */
import type { Graph, GraphEdge, GraphNode } from "../report.ts";

export const BOX_HEIGHT = 40;
const LANE_HEIGHT = 4;
const ROW_GAP = 12;
/** Columns spread out to about this width, since a wider gap tells steep edges apart. */
const PAGE_WIDTH = 1300;
const NARROWEST_GAP = 64;
const WIDEST_GAP = 200;
const MARGIN = 20;
const SWEEPS = 4;

/** A box, or with no node a lane. `y` is its middle. */
export interface Slot {
  node?: GraphNode;
  x: number;
  y: number;
  width: number;
  left: Slot[];
  right: Slot[];
}

export interface Layout {
  width: number;
  height: number;
  boxes: Required<Slot>[];
  /** `slots` run from left to right, so backwards for the edge that closes a recursion. One slot alone is a loop. */
  paths: { edge: GraphEdge; slots: Slot[]; isBackwards: boolean }[];
}

export function layOut(graph: Graph, widthOf: (node: GraphNode) => number): Layout {
  const columnOf = assignColumns(graph);
  const columns = Array.from({ length: Math.max(...columnOf.values()) + 1 }, (): Slot[] => []);
  const slots = new Map<string, Slot>();
  function slotAt(column: number, key: string, node?: GraphNode): Slot {
    if (!slots.has(key)) {
      slots.set(key, { node, x: 0, y: 0, width: 0, left: [], right: [] });
      columns[column]!.push(slots.get(key)!);
    }
    return slots.get(key)!;
  }
  const boxes = graph.nodes.map((node) => slotAt(columnOf.get(node.id)!, node.id, node) as Required<Slot>);

  const paths = graph.edges.map((edge) => {
    const isBackwards = columnOf.get(edge.from)! > columnOf.get(edge.to)!;
    const [start, end] = isBackwards ? [edge.to, edge.from] : [edge.from, edge.to];
    const chain = [slots.get(start)!];
    for (let column = columnOf.get(start)! + 1; column <= columnOf.get(end)!; column++) {
      // Edges of the same kind from one node share a lane.
      const lane = JSON.stringify([column, edge.from, edge.kind, isBackwards]);
      const slot = column === columnOf.get(end) ? slots.get(end)! : slotAt(column, lane);
      slot.left.push(chain.at(-1)!);
      chain.at(-1)!.right.push(slot);
      chain.push(slot);
    }
    return { edge, slots: chain, isBackwards };
  });

  const used = columns.filter((column) => column.length > 0);
  return { width: placeAcross(used, widthOf), height: placeDown(used), boxes, paths };
}

/** Each caller goes to the right of all that call it, recursion aside. */
function assignColumns({ nodes, edges }: Graph): Map<string, number> {
  const callers = new Set(nodes.filter(({ band }) => band === "caller").map(({ id }) => id));
  const calls = Map.groupBy(edges.filter(({ to }) => callers.has(to)), ({ from }) => from);
  const finished: string[] = [];
  const entered = new Set<string>();
  function visit(id: string): void {
    if (entered.has(id)) return;
    entered.add(id);
    for (const { to } of calls.get(id) ?? []) visit(to);
    finished.push(id);
  }
  callers.forEach(visit);

  const columnOf = new Map([...callers].map((id) => [id, 0]));
  const placed = new Set<string>();
  for (const id of finished.reverse()) {
    placed.add(id);
    for (const { to } of calls.get(id) ?? []) {
      if (!placed.has(to)) columnOf.set(to, Math.max(columnOf.get(to)!, columnOf.get(id)! + 1));
    }
  }
  const tools = Math.max(-1, ...columnOf.values()) + 1;
  for (const { id, band } of nodes) if (band !== "caller") columnOf.set(id, band === "tool" ? tools : tools + 1);
  return columnOf;
}

function placeAcross(columns: Slot[][], widthOf: (node: GraphNode) => number): number {
  const widths = columns.map((column) => Math.max(...column.map(({ node }) => node ? widthOf(node) : 0)));
  const spare = widths.reduce((left, width) => left - width, PAGE_WIDTH);
  const gap = Math.min(Math.max(Math.floor(spare / (columns.length - 1)), NARROWEST_GAP), WIDEST_GAP);
  let x = MARGIN;
  columns.forEach((column, index) => {
    for (const slot of column) Object.assign(slot, { x, width: widths[index] });
    x += widths[index]! + gap;
  });
  return x - gap + MARGIN;
}

/** Pulls each slot towards its neighbours, from one side and then the other, which also undoes most crossings. */
function placeDown(columns: Slot[][]): number {
  for (const column of columns) stack(column, () => 0);
  const towards = (side: "left" | "right") => (slot: Slot): number =>
    slot[side].length > 0 ? slot[side].reduce((sum, { y }) => sum + y, 0) / slot[side].length : slot.y;
  // Tools stay beside their callers: a resource that many share would scatter them.
  const movable = columns.filter((column, index) => index === 0 || column.some(({ node }) => node?.band === "caller"));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) stack(column, towards("left"));
    for (const column of movable.toReversed()) stack(column, towards("right"));
  }
  stack(columns.at(-1)!, towards("left"));

  const top = Math.min(...columns.map((column) => column[0]!.y)) - BOX_HEIGHT / 2 - MARGIN;
  for (const slot of columns.flat()) slot.y = Math.round(slot.y - top);
  return Math.max(...columns.map((column) => column.at(-1)!.y)) + BOX_HEIGHT / 2 + MARGIN;
}

/** Puts slots as near as can be to where they want to be: those that would overlap move as one block. */
function stack(column: Slot[], wish: (slot: Slot) => number): void {
  const wanted = new Map(column.map((slot) => [slot, wish(slot)]));
  column.sort((a, b) => wanted.get(a)! - wanted.get(b)!);
  const blocks: { count: number; shift: number }[] = [];
  let bottom = 0;
  for (const slot of column) {
    const height = slot.node ? BOX_HEIGHT : LANE_HEIGHT;
    slot.y = bottom + height / 2;
    bottom += height + ROW_GAP;
    let block = { count: 1, shift: wanted.get(slot)! - slot.y };
    while (blocks.length > 0 && blocks.at(-1)!.shift > block.shift) {
      const above = blocks.pop()!;
      const count = above.count + block.count;
      block = { count, shift: (above.shift * above.count + block.shift * block.count) / count };
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ count, shift }) => Array<number>(count).fill(shift));
  column.forEach((slot, index) => slot.y += shifts[index]!);
}
