import type { CodeTable } from "../family.ts";

export const LANGUAGE_CODES = {
  SyntaxError: "business",
} as const satisfies CodeTable;
