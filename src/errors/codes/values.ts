import type { CodeTable } from "../family.ts";

export const VALUE_CODES = {
  InvalidAir: "business",
  UnsupportedAirVersion: "business",
  LoopIterationLimitExceeded: "business",
} as const satisfies CodeTable;
