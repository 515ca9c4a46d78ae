import type { Fault } from "../../../sdk/fault.ts";
import { isObject } from "../../core/json/is_object.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";

/** A handler's report of an exception. `incomplete` says that some or all of it was dropped. */
export type CheckedFault = Fault & { incomplete?: true; sdk_missing?: true };

const isPosition = (value: unknown): boolean => Number.isInteger(value) && Number(value) > 0 && Number(value) < 2 ** 24;

const CHECKS = new Map<string, (value: unknown) => boolean>([
  ["error_class", (value) => typeof value === "string" && /^[A-Za-z_$][\w$]{0,63}$/.test(value)],
  ["line", isPosition],
  ["column", isPosition],
  ["denied", (value) => typeof value === "string" && /^[a-z]{1,8}$/.test(value)],
  ["errno", (value) => typeof value === "string" && /^E[A-Z\d_]{2,15}$/.test(value)],
  ["path", (value) => typeof value === "string" && value.length <= 4096],
  ["import_missing", (value) => value === true],
  ["import_name", (value) => typeof value === "string" && /^[\p{L}\p{N} _@/\\.:%~+#-]{1,300}$/u.test(value)],
]);

/** How Node and Python report, at the start of a line, that an import is missing. */
const MISSING_IMPORT =
  /^(?:Error(?: \[ERR_MODULE_NOT_FOUND\])?: Cannot find (?:package|module)|ModuleNotFoundError: No module named) '(.+?)'/m;

const SDK = /^(@touba\/sdk|touba_sdk)\b/;

/** The handler wrote these bytes, so only fields of a known and narrow shape are kept. */
export function readFault(bytes: Uint8Array | undefined, bound: Pick<Bound, "secrets" | "identity">): CheckedFault {
  const report = parseJson(new TextDecoder().decode(bytes));
  return isObject(report) ? checked(report, bound) : { incomplete: true };
}

/** A handler that fails while loading has no SDK to report for it, so its runtime's message is all there is. */
export function readLoadFault(stderr: string, bound: Pick<Bound, "secrets" | "identity">): CheckedFault | undefined {
  const [, name] = MISSING_IMPORT.exec(stderr) ?? [];
  if (name === undefined) return undefined;
  return SDK.test(name) ? { sdk_missing: true } : checked({ import_missing: true, import_name: name }, bound);
}

function checked(report: Record<string, unknown>, bound: Pick<Bound, "secrets" | "identity">): CheckedFault {
  const fields = Object.entries(report);
  const kept = fields.filter(([key, value]) => CHECKS.get(key)?.(value) && !mayLeak(value, bound));
  return { ...Object.fromEntries(kept), ...kept.length < fields.length && { incomplete: true } };
}

function mayLeak(value: unknown, { secrets, identity }: Pick<Bound, "secrets" | "identity">): boolean {
  try {
    return secrets.current(identity).guard.find(value) !== undefined;
  } catch {
    return typeof value === "string";
  }
}
