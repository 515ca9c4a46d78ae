import { relative, sep } from "node:path";
import { fileOfModule, moduleOf } from "../core/air/refs.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import type { RunResult } from "../core/runtime/result.ts";
import type { OpenHost } from "./open_host.ts";

/** An AIR derives file names from module names. This points errors at the real source files, where they are known. */
export function locateSources({ program, sources, airDigest }: OpenHost, result: RunResult): Diagnostic[] {
  // The lines of an older program are not those of today's files.
  if (result.trace.run.air_digest !== airDigest) return result.errors;
  const entryFile = fileOfModule(moduleOf(program.air.module_ref));
  return result.errors.map((fault) => {
    const { place } = fault;
    if (!place?.file.endsWith(".tb")) return fault;
    const byPath = sources.find((path) => `/${path.replaceAll(sep, "/")}`.endsWith(`/${place.file}`));
    const source = byPath ?? (place.file === entryFile ? sources[0] : undefined);
    return source === undefined ? fault : { ...fault, place: { ...place, file: relative(".", source) } };
  });
}
