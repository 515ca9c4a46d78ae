import { ToubaError } from "../../core/errors/touba_error.ts";
import { readText } from "../files/read_text.ts";
import { MAX_SOURCE_BYTES } from "../../core/limits.ts";

/**
 * Reads only `.tb` files. Diagnostics quote source lines, so a `.env` that is named by mistake must never be parsed.
 */
export function readSource(path: string): string {
  if (/\.tb$/i.test(path) || path === "/dev/stdin") return readText(path, MAX_SOURCE_BYTES);
  throw new ToubaError("FileUnreadable", `${path} is not a Touba source`, {
    help: "name a file that ends with .tb",
  });
}
