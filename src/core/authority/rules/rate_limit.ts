import type { Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isLongInteger, nearestDouble } from "../../json/long_integer.ts";
import { type Binding, type Manifest, placeInBinding } from "../manifest/manifest.ts";
import { ABSENT, valuesAt } from "./payload_paths.ts";

export type RateLimit = NonNullable<Binding["rate_limit"]>;

/** What one call adds to each path of a limit's `sum`. */
export type Amounts = Map<string, number>;

/** What a tool's other calls have used in the period. */
export interface Usage {
  calls: number;
  amounts: Amounts;
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** The length of a period such as `12h`. */
export function periodMs(period: string): number {
  return Number.parseInt(period) * UNIT_MS[period.at(-1) as keyof typeof UNIT_MS];
}

/** Amounts count by absolute value, so a negative one frees no room. One that is not a number exceeds any limit. */
export function amountsOf({ sum }: RateLimit, args: unknown, isPlainJson: boolean): Amounts {
  const sizeOf = (value: unknown): number => {
    if (value === ABSENT) return 0;
    return typeof value === "number" || isLongInteger(value) ? Math.abs(nearestDouble(value)) : Infinity;
  };
  const totalAt = (path: string): number => valuesAt(args, path, isPlainJson).map(sizeOf).reduce((a, b) => a + b);
  return new Map(sum.keys().map((path) => [path, totalAt(path)]));
}

/** Describes the part of a limit that one more call would exceed, if any. */
export function exceededLimit({ calls, per, sum }: RateLimit, used: Usage, amounts: Amounts): string | undefined {
  if (calls !== undefined && used.calls >= calls) return `${calls} ${calls === 1 ? "call" : "calls"} per ${per}`;
  for (const [path, most] of sum) {
    if ((used.amounts.get(path) ?? 0) + amounts.get(path)! > most) return `a sum of ${most} in ${path} per ${per}`;
  }
  return undefined;
}

export function rateLimitNeedsJournal(manifest: Manifest, { ref }: Tool): ToubaError {
  const message = `${nameOf(ref)} has a rate_limit, and this run has no SQLite journal to count its calls in`;
  return new ToubaError("RateLimitNeedsJournal", message, {
    help: "run it with --state FILE, and not on a cluster's worker",
    place: placeInBinding(manifest, ref, "rate_limit"),
  });
}
