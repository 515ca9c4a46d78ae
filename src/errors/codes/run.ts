import type { CodeTable } from "../family.ts";

export const RUN_CODES = {
  InvalidToolBindingManifest: "authority",
} as const satisfies CodeTable;
