import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import type { Comparison, Rows } from "./compare.ts";
import { items, longText } from "./project/results.mjs";
import { madeUpSecrets } from "./workbench.ts";

const MIB = 2 ** 20;
const REPEATS = 10;

/** The leak scan alone, in this process, beside the parsing that any reader of the same result pays for. */
export const LEAK_ROWS: Rows = {
  leaks: () => [
    scan("records", items(MIB)),
    scan("one text", longText(MIB)),
    scan("percent-encoded text", encodeURIComponent(longText(MIB)).slice(0, MIB)),
    escapedGrowth(),
  ],
};

function scan(shape: string, value: unknown): Comparison {
  const guard = new LeakGuard(madeUpSecrets(20));
  const json = JSON.stringify(value);
  const parsed = JSON.parse(json);
  return {
    work: `Leak scan, 1 MiB and 20 secrets: ${shape}`,
    unit: "ms",
    rounds: 15,
    touba: () => meanTime(() => guard.find(parsed)),
    beside: [{ label: "`JSON.parse`", atMost: 10, sample: () => meanTime(() => JSON.parse(json)) }],
  };
}

/** `JSON.parse` only copies such a text, so what matters is that the scan stays linear. */
function escapedGrowth(): Comparison {
  const guard = new LeakGuard(madeUpSecrets(20));
  const timeFor = (bytes: number): () => number => {
    const text = new TextEncoder().encode(longText(bytes / 3)).toHex().replace(/../g, "%$&");
    return () => meanTime(() => guard.find(text));
  };
  return {
    work: "Leak scan, 1 MiB with every byte escaped",
    unit: "ms",
    rounds: 5,
    touba: timeFor(MIB),
    beside: [{ label: "A tenth of it", atMost: 12, sample: timeFor(MIB / 10) }],
  };
}

function meanTime(work: () => unknown): number {
  const started = performance.now();
  for (let turn = 0; turn < REPEATS; turn++) work();
  return (performance.now() - started) / REPEATS;
}
