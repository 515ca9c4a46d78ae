import { printableLine } from "../../../core/errors/printable.ts";
import type { Graph, GraphEdge, GraphNode } from "../report.ts";
import { BOX_HEIGHT, type Layout, layOut, type Slot } from "./lay_out.ts";
import { type Markup, markup } from "./markup.ts";

/** A larger graph would be unreadable, so it is not drawn. */
const MAX_NODES = 400;
const MAX_EDGES = 2000;

const MAX_LABEL_LENGTH = 30;
/** The width of one character of the monospaced font, at the two sizes that the style sheet uses. */
const LABEL_ADVANCE = 7.9;
const CAPTION_ADVANCE = 6.1;
const PADDING = 10;

/** Up to this width the drawing shrinks to fit the page. A wider one scrolls. */
const MAX_FIT_WIDTH = 1700;

/** The drawing, and the rules that light up a node's paths while it is pointed at. */
export function drawGraph(graph: Graph): { figure: Markup; rules: string } {
  const { nodes, edges } = graph;
  if (nodes.length > MAX_NODES || edges.length > MAX_EDGES) {
    const figure = markup`<p class="muted">Too large to draw: the limit is ${MAX_NODES} nodes and ${MAX_EDGES} edges.
      The tables hold all of it.</p>`;
    return { figure, rules: "" };
  }
  const { width, height, boxes, paths } = layOut(graph, widthOf);
  const next = Map.groupBy(edges.filter(({ kind }) => kind !== "refused"), ({ from }) => from);
  const below = nodes.map((node) => reachOf(node, next));
  const above = nodes.map(({ id }) => new Set(nodes.filter((_, other) => below[other]!.has(id)).map(({ id }) => id)));
  const litBy = (...ends: string[]): string =>
    nodes.flatMap((_, index) =>
      [below[index]!, above[index]!].some((family) => ends.every((end) => family.has(end))) ? [`r${index}`] : []
    ).join(" ");
  const figure = markup`<div class="scroll"><svg class="graph ${width > MAX_FIT_WIDTH ? "" : "fit"}" role="group"
    aria-label="Who can reach what" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
    ${paths.map((path) => drawEdge(path, litBy(path.edge.from, path.edge.to)))}
    ${boxes.map((box, index) => drawBox(box, index, litBy(box.node.id)))}
    </svg></div>
    <p class="legend"><span class="open">wide open</span> <span class="refused">refused</span>
    <span class="guarded">waits for a person</span> <span class="key">may call or reach</span>
    <span class="key fallback">fallback</span> <span class="key back">recursion</span>
    <span class="key stopped">refused call</span> <span class="muted">Point at a box to follow its paths.</span></p>`;
  const dimmed = nodes.map((_, index) => `.graph:has(#n${index}:is(:hover,:focus))>g:not(.r${index})`);
  return { figure, rules: `${dimmed.join(",")}{opacity:.12}` };
}

/** A node and all that it gets through to. */
function reachOf({ id, barred }: GraphNode, next: Map<string, GraphEdge[]>): Set<string> {
  const reached = new Set([id]);
  for (const from of reached) for (const { to } of next.get(from) ?? []) if (!barred?.includes(to)) reached.add(to);
  return reached;
}

/** Both ends are kept, since a host is recognised by its end and a name by its start. */
function shortened(label: string): string[] {
  const letters = [...printableLine(label)];
  const half = MAX_LABEL_LENGTH / 2;
  return letters.length > MAX_LABEL_LENGTH ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)] : letters;
}

function widthOf({ label, caption }: GraphNode): number {
  return Math.ceil(Math.max(shortened(label).length * LABEL_ADVANCE, caption.length * CAPTION_ADVANCE)) + 2 * PADDING;
}

function drawBox({ node, x, y, width }: Required<Slot>, index: number, litBy: string): Markup {
  const { band, tone, caption, label } = node;
  return markup`<g id="n${index}" class="box is-${band} ${tone} ${litBy}" tabindex="0"><title>${label}</title>
    <rect x="${x}" y="${y - BOX_HEIGHT / 2}" width="${width}" height="${BOX_HEIGHT}" rx="${
    band === "resource" ? 14 : 5
  }"/>
    <text class="caption" x="${x + PADDING}" y="${y - 5}">${caption}</text>
    <text x="${x + PADDING}" y="${y + 11}">${shortened(label).join("")}</text></g>`;
}

function drawEdge({ edge, slots, isBackwards }: Layout["paths"][number], litBy: string): Markup {
  const [first, ...rest] = slots as [Slot, ...Slot[]];
  const last = slots.at(-1)!;
  const isLoop = rest.length === 0;
  // Clear of the edge that goes the other way between the same two boxes.
  const yOf = ({ node, y }: Slot): number => node && isBackwards ? y + 11 : y;
  const exit = first.x + first.width;
  const steps = rest.map((slot, index) => {
    const from = slots[index]!;
    const middle = (from.x + from.width + slot.x) / 2;
    const curve = `C${middle} ${yOf(from)} ${middle} ${yOf(slot)} ${slot.x - (slot === last ? 5 : 0)} ${yOf(slot)}`;
    return slot === last ? `${curve}h5` : `${curve}h${slot.width}`;
  });
  const line = isLoop ? `M${exit} ${first.y - 7}h6c22 0 22 -10 0 -10h-6` : `M${exit} ${yOf(first)}${steps.join("")}`;
  const pointsLeft = isLoop || isBackwards;
  const head = pointsLeft
    ? `M${exit} ${isLoop ? first.y - 17 : yOf(first)}l7 -3.5v7z`
    : `M${last.x} ${last.y}l-7 -3.5v7z`;
  const isOpen = last.node?.band === "resource" && last.node.tone === "open";
  const style = edge.kind === "refused" ? "stopped" : pointsLeft ? "back" : isOpen ? "wide" : edge.kind;
  return markup`<g class="edge ${style} ${litBy}"><path d="${line}"/><path class="head" d="${head}"/></g>`;
}
