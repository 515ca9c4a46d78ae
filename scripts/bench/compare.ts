import type { Workbench } from "./workbench.ts";

export interface Side {
  label: string;
  sample(): number | Promise<number>;
}

export interface Comparison {
  work: string;
  unit: string;
  rounds: number;
  touba: Side["sample"];
  /** A bound is the target for Touba's median over this side's. Without one the ratio is only reported. */
  beside: (Side & { atMost?: number; atLeast?: number })[];
}

/** The cells of `COLUMNS`. */
export type Line = string[];

/** What each name on the command line measures. A row that measures in a process of its own gives finished lines. */
export type Rows = Record<string, (bench: Workbench) => Comparison[] | Promise<Comparison[] | Line[]>>;

export const COLUMNS = ["Work", "Touba", "Beside", "Its figure", "Ratio", "Target"];

/**
 * Gives a line of `COLUMNS` for each side beside Touba. Every side is sampled once a round, in an order that rotates, so
 * that a busy moment falls on all of them alike.
 */
export async function compare({ work, unit, rounds, touba, beside }: Comparison): Promise<Line[]> {
  const sides = [touba, ...beside.map(({ sample }) => sample)].map((sample) => ({ sample, figures: [] as number[] }));
  // A round that does not count fills the file and code caches.
  for (const { sample } of sides) await sample();
  for (let round = 0; round < Number(Deno.env.get("BENCH_ROUNDS") ?? rounds); round++) {
    for (let turn = 0; turn < sides.length; turn++) {
      const { sample, figures } = sides[(round + turn) % sides.length]!;
      figures.push(await sample());
    }
  }

  const own = sides[0]!.figures;
  if (beside.length === 0) return [[work, summary(own, unit), "", "", "", ""]];
  return beside.map(({ label, atMost, atLeast }, index) => {
    const theirs = sides[index + 1]!.figures;
    const ratio = quantile(own, 0.5) / quantile(theirs, 0.5);
    // On a noisy machine a difference of two times can come out negative, and that meets nothing.
    const isMet = ratio > (atLeast ?? 0) && ratio <= (atMost ?? Infinity);
    const bound = atMost ? `≤ ${atMost}` : atLeast && `≥ ${atLeast}`;
    const target = bound ? `${bound}: ${isMet ? "met" : "**missed**"}` : "";
    return [work, summary(own, unit), label, summary(theirs, unit), ratio.toFixed(2), target];
  });
}

function summary(figures: number[], unit: string): string {
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) => Number(quantile(figures, share).toPrecision(3)));
  return `${median} ${unit} (${low}–${high})`;
}

function quantile(figures: number[], share: number): number {
  const sorted = figures.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(position)]!, sorted[Math.ceil(position)]!];
  return below + (above - below) * (position % 1);
}
