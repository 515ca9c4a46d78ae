import type { Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { formatPath, type JsonPath } from "../../json/path.ts";
import { type Binding, type Manifest, placeInBinding } from "../manifest/manifest.ts";
import type { Condition, PayloadRule } from "../manifest/rule_schema.ts";
import { asServed, checkServedTool } from "../servers/served_tool.ts";
import { isFromPins, isServerTool, type ServerTool } from "../servers/server_refs.ts";
import { checkPayload, checkRulePaths, type PayloadOptions } from "./payload_constraints.ts";

export function payloadOptionsOf({ patterns }: Manifest, binding: Binding): PayloadOptions {
  return { isPlainJson: isFromPins(binding), patterns };
}

export function checkConstraints(
  manifest: Manifest,
  tool: Tool,
  binding: Binding,
  side: "input" | "output",
  payload: unknown,
): void {
  const rules = binding.payload_constraints?.[side];
  const violation = rules && checkPayload(rules, payload, payloadOptionsOf(manifest, binding));
  if (!violation) return;
  const message = `the ${side} of ${nameOf(tool.ref)} breaks a constraint of its binding: ${violation.message}`;
  throw new ToubaError("ToolPayloadConstraintViolation", message, {
    help: `keep the ${side} within it, or widen payload_constraints`,
    place: placeInBinding(manifest, tool.ref, "payload_constraints", side, violation.path),
    facts: { side, path: violation.path },
  });
}

/** Every condition of a binding, with where it is written. */
export function conditionsOf({ payload_constraints, approval_policy, trust }: Binding): [JsonPath, Condition][] {
  const listed = (path: JsonPath, conditions: Condition[] = []): [JsonPath, Condition][] =>
    conditions.map((condition, index) => [[...path, index], condition]);
  return [
    ...Object.entries(payload_constraints ?? {}).map(([side, rules]): [JsonPath, Condition] => [
      ["payload_constraints", side],
      rules,
    ]),
    ...listed(["approval_policy", "unless"], approval_policy?.unless),
    ...listed(["trust", "allow"], trust?.allow),
  ];
}

/**
 * A binding's `trust.targets` and `rate_limit.sum` as conditions, so that their paths can be checked like any other.
 */
export function namedPathsOf({ trust, rate_limit }: Binding): [JsonPath, Condition][] {
  const each = (paths: Iterable<string>, rule: PayloadRule): Condition =>
    new Map(Array.from(paths, (path) => [path, rule]));
  return [
    [["trust", "targets"], each(trust?.targets ?? [], {})],
    [["rate_limit", "sum"], each(rate_limit?.sum.keys() ?? [], { max: Infinity })],
  ];
}

/** Caches the last tool that each binding's paths were checked against. */
const fitted = new WeakMap<Binding, Tool>();

/**
 * Finds misspelt paths before a call, using only the types or the pins. Otherwise a misspelt output rule would fail
 * only after the side effect, and a misspelt target would guard nothing.
 */
export function checkConstraintsFit(
  program: Program,
  manifest: Manifest,
  tool: Tool,
  binding: Binding,
  todaysProgram?: Program,
): void {
  if (fitted.get(binding) === tool) return;
  if (binding.served !== undefined) {
    checkServedTool(manifest, tool, binding);
    (program.find(asServed(tool, binding).ref) as ServerTool | undefined)?.checkPaths();
  }
  if (isServerTool(tool)) tool.checkPaths();
  else checkTypedPaths(program, manifest, tool, binding, todaysProgram);
  fitted.set(binding, tool);
}

function checkTypedPaths(
  program: Program,
  manifest: Manifest,
  tool: Tool,
  binding: Binding,
  todaysProgram?: Program,
): void {
  const todays = todaysProgram?.find(tool.ref);
  for (const [where, rules] of [...conditionsOf(binding), ...namedPathsOf(binding)]) {
    const side = where[1] === "output" ? "output" : "input";
    const fault = checkRulePaths(program, rules, side === "input" ? tool.takes : tool.gives);
    if (!fault) continue;
    // Output rules are checked before the fields that an older program lacks are dropped, so they may name those.
    if (side === "output" && todays?.kind === "tool" && !checkRulePaths(todaysProgram!, rules, todays.gives)) continue;
    const details = { help: fault.help, place: placeInBinding(manifest, tool.ref, ...where, fault.path) };
    if (where[0] !== "payload_constraints") {
      const message = `${formatPath(where)} does not fit the arguments of ${nameOf(tool.ref)}: ${fault.message}`;
      throw new ToubaError("InvalidToolBindingManifest", message, details);
    }
    const message = `no ${side} of ${nameOf(tool.ref)} can meet its constraints: ${fault.message}`;
    throw new ToubaError("ToolPayloadConstraintViolation", message, { ...details, facts: { side, path: fault.path } });
  }
}
