import type { Ref } from "../../../core/air/model.ts";
import type { RunRecords, Tally } from "../../../host/run_records.ts";

/** A number that is read at each scrape. */
export interface MetricReading {
  name: string;
  type: "gauge" | "counter";
  help: string;
  value: number;
}

const BUCKETS_MS = [5, 25, 100, 250, 1000, 2500, 10_000, 60_000];
const CALL_ENDINGS = ["call_completed", "call_refused", "call_failed", "call_cancelled"];
const DURATION = "touba_call_duration_seconds";
const FAMILIES = {
  touba_calls_total: ["counter", "Tool calls that have ended, by verdict and code"],
  touba_events_total: ["counter", "Events of the audit, by kind"],
  [DURATION]: ["histogram", "How long allowed calls took"],
} as const;

/** Prometheus's metrics, counted from the audit since the server started, so that the two cannot disagree. */
export class Metrics {
  /** For each family, the value of each series. */
  readonly #series = new Map(Object.keys(FAMILIES).map((family) => [family, new Map<string, number>()]));
  #last: number;

  /** A client can name any tool, and only those that `isKnown` get series of their own. */
  constructor(private readonly records: RunRecords, private readonly isKnown: (tool: Ref) => boolean) {
    this.#last = records.tally(undefined, BUCKETS_MS).last;
  }

  render(readings: MetricReading[]): string {
    const { tallies, last } = this.records.tally(this.#last, BUCKETS_MS);
    this.#last = last;
    for (const tally of tallies) this.#count(tally);
    const heading = (name: string, type: string, help: string): string =>
      `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
    return [
      ...Object.entries(FAMILIES).flatMap(([family, [type, help]]) => [
        heading(family, type, help),
        ...this.#series.get(family)!.entries().map(([series, value]) => `${series} ${value}\n`),
      ]),
      ...readings.map(({ name, type, help, value }) => `${heading(name, type, help)}${name} ${value}\n`),
    ].join("");
  }

  #count({ kind, tool: named, verdict, code, bucket_ms, count, total_ms }: Tally): void {
    this.#add("touba_events_total", "", { kind }, count);
    if (!CALL_ENDINGS.includes(kind)) return;
    const tool = named !== null && this.isKnown(named) ? named : "unknown";
    this.#add("touba_calls_total", "", { tool, verdict: verdict ?? "", code: code ?? "" }, count);
    if (kind !== "call_completed") return;
    for (const bound of [...BUCKETS_MS, Infinity]) {
      const le = bound === Infinity ? "+Inf" : String(bound / 1000);
      this.#add(DURATION, "_bucket", { tool, le }, (bucket_ms ?? Infinity) <= bound ? count : 0);
    }
    this.#add(DURATION, "_sum", { tool }, total_ms / 1000);
    this.#add(DURATION, "_count", { tool }, count);
  }

  #add(family: keyof typeof FAMILIES, suffix: string, labels: Record<string, string>, amount: number): void {
    const pairs = Object.entries(labels)
      .map(([name, value]) => `${name}="${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`);
    const [values, series] = [this.#series.get(family)!, `${family}${suffix}{${pairs.join(",")}}`];
    values.set(series, (values.get(series) ?? 0) + amount);
  }
}
