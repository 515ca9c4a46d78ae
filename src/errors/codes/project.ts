import type { CodeTable } from "../family.ts";

export const PROJECT_CODES = {
  SupplyChainLockRequired: "authority",
} as const satisfies CodeTable;
