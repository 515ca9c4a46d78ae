import { periodMs } from "../../core/authority/rules/rate_limit.ts";
import { parseInstant } from "../../core/runtime/time.ts";
import { usageError } from "./command.ts";

/** The instant that a flag names, as an age such as `12h` or as a date. */
export function instantOf(flag: string, text: string): Date {
  if (/^\d{1,7}[smhd]$/.test(text)) return new Date(Math.max(0, Date.now() - periodMs(text)));
  const instant = parseInstant(text);
  if (instant) return instant;
  throw usageError(`--${flag} is an age or a date`, "write 45s, 90m, 12h, 30d, 2030-06-30 or 2030-06-30T09:00:00Z");
}
