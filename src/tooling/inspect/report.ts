/** What `inspect` has to say, before it is laid out for a terminal or a page. Every string in it is untrusted. */

/** `open` is wider than a reviewer may expect, `refused` never gets through, and `guarded` waits for a person. */
export type Tone = "plain" | "muted" | "guarded" | "open" | "refused";

export interface Phrase {
  text: string;
  tone: Tone;
}

/** One line for each item. */
export type Cell = (string | Phrase)[];

export interface Table {
  heading: string;
  columns: string[];
  rows: Cell[][];
}

export interface InspectReport {
  kind: "Program" | "Manifest" | "Lock" | "Trace";
  title: string;
  facts: [label: string, value: string | Phrase][];
  /** What to read first. */
  warnings?: Table;
  graph?: Graph;
  timeline?: Timeline;
  tables: Table[];
}

export interface GraphNode {
  id: string;
  /** Callers take as many columns as they need; tools have one, and what they reach the last. */
  band: "caller" | "tool" | "resource";
  caption: string;
  label: string;
  tone: Tone;
  /** The tools that edges lead to from here, but that this caller is still refused. */
  barred?: string[];
}

export interface GraphEdge {
  from: string;
  to: string;
  kind: "direct" | "fallback" | "refused";
}

export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

/** Times are milliseconds of running: the wait between two attempts is left out. */
export interface Timeline {
  length: number;
  resumes: number[];
  rows: TimelineRow[];
}

export interface TimelineRow {
  depth: number;
  /** The kind of call. A row without one is an instant. */
  caption?: string;
  /** The call's path, as in its `call_id`. */
  key?: string;
  label: Phrase;
  start: number;
  duration?: number;
  details: Phrase[];
}

export function toned(tone: Tone, text: string): Phrase {
  return { text, tone };
}

export function asPhrase(item: string | Phrase): Phrase {
  return typeof item === "string" ? toned("plain", item) : item;
}

export function formatDuration(ms: number): string {
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]] as const;
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}
