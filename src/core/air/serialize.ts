import { ToubaError } from "../errors/touba_error.ts";
import { MAX_DOCUMENT_BYTES } from "../limits.ts";
import type { Air } from "./model.ts";

/**
 * The canonical text of an AIR, which a lock hashes. Each declaration has a line, so that a diff shows which changed.
 */
export function serializeAir({ air_version, module_ref, limits, declarations }: Air): string {
  const head = JSON.stringify({ air_version, module_ref, limits }).slice(0, -1);
  const lines = declarations.map((declaration) => `\n${JSON.stringify(declaration)}`);
  const text = `${head},"declarations":[${lines.join(",")}\n]}\n`;
  // A UTF-16 unit takes at most three bytes in UTF-8, so most texts can be accepted without encoding them.
  if (text.length * 3 <= MAX_DOCUMENT_BYTES || new TextEncoder().encode(text).length <= MAX_DOCUMENT_BYTES) return text;
  throw new ToubaError(
    "ProgramTooLarge",
    `the compiled program passes the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`,
    {
      help: "split the program, or pass large data as an input",
    },
  );
}
