import { loadAir } from "../../core/air/load_air.ts";
import { Program } from "../../core/air/program.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { readText } from "../../platform/files/read_text.ts";
import { compileFile } from "../../platform/project/compile_file.ts";
import { isObject } from "../../core/json/is_object.ts";
import { type JsonDocument, parseJsonc } from "../../core/json/jsonc.ts";
import { MAX_AIR_NESTING, MAX_VALUE_ITEMS } from "../../core/limits.ts";
import { type LockFile, readLockFile } from "../../platform/lock/lock_file.ts";
import { checkTrace, type StoredTrace } from "./trace/check_trace.ts";

export type Subject =
  | { kind: "program"; program: Program; sources: string[] }
  | { kind: "manifest" }
  | { kind: "lock"; lock: LockFile }
  | { kind: "trace"; trace: StoredTrace };

/** Identifies a file's format by the key that holds its version, and validates it against that format. */
export function readSubject(file: string): Subject {
  if (file.toLowerCase().endsWith(".tb")) {
    const { air, files } = compileFile(file);
    return { kind: "program", program: new Program(air), sources: files };
  }
  const text = readText(file);
  const document = parseJsonc(text, {
    file,
    code: "FileNotInspectable",
    maxNesting: MAX_AIR_NESTING,
    maxValues: MAX_VALUE_ITEMS,
  });
  const top = isObject(document.value) ? document.value : {};
  if ("air_version" in top) return { kind: "program", program: new Program(loadAir(text, file)), sources: [file] };
  if ("manifest_version" in top) return { kind: "manifest" };
  if ("lock_schema_version" in top) return { kind: "lock", lock: readLockFile(file).value };
  if ("trace_protocol_version" in top) return { kind: "trace", trace: checkTrace(document) };
  if (top.schema_version === "touba-run-result-v1") return { kind: "trace", trace: checkTrace(traceIn(document, top)) };
  throw new ToubaError("FileNotInspectable", `${file} is not a program, a manifest, a lock or a trace`, {
    help: "give a .tb file, an AIR, a manifest, a lock, or what touba run prints with --output trace or --output json",
    place: document.placeOf([]),
  });
}

/** The rest of a run's result holds business values, and is not read. */
function traceIn({ file, placeOf }: JsonDocument, result: Record<string, unknown>): JsonDocument {
  if (isObject(result.trace)) {
    return { file, value: result.trace, placeOf: (path, part) => placeOf(["trace", ...path], part) };
  }
  throw new ToubaError("InvalidTrace", `${file} is a run's result with no trace in it`, {
    help: "get the trace with: touba runs show RUN_ID --output trace",
    place: placeOf(["trace"]),
  });
}
