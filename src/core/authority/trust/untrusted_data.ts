/** What is untrusted, and where it may not go. Runs and `inspect` share these rules. */

import type { Callable, Tool } from "../../air/model.ts";
import { isCallable, type Program } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import { nearest } from "../../errors/nearest.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isObject } from "../../json/is_object.ts";
import type { Binding, Manifest } from "../manifest/manifest.ts";
import { stepsOf } from "../rules/payload_paths.ts";
import { FEATURE_TOOLS, isServerTool, mcpHandlerOf } from "../servers/server_refs.ts";
import { fieldLabel, join, type Label, recordLabel, type Source, sourcesOf, untrusted, whole } from "./labels.ts";

/** Untrusted data that could have chosen the target of a call's side effect. */
export interface Exposure {
  /** The arguments that it reached. It is empty for a call that has no arguments. */
  targets: string[];
  sources: Source[];
}

export function hasSideEffects({ effect_contract, trust, served }: Binding): boolean {
  return effect_contract?.kind !== "none" || Boolean(trust?.targets?.length) ||
    Boolean(served && hasSideEffects(served));
}

/** `names` are those of the call's arguments, and `steeredBy` is what the model that led to the call has seen. */
export function exposureOf(binding: Binding, names: string[], label: Label, steeredBy: Label): Exposure | undefined {
  if ((label === undefined && steeredBy === undefined) || !hasSideEffects(binding)) return undefined;
  if (names.length === 0) return { targets: [], sources: sourcesOf(join(label, steeredBy)) };
  const named = binding.trust?.targets;
  const targets: string[] = [];
  let reached: Label;
  for (const target of named ?? names) {
    const own = named ? labelAt(label, target) : fieldLabel(label, target);
    if (own) targets.push(target);
    reached = join(reached, own);
  }
  return reached && { targets, sources: sourcesOf(reached) };
}

/** The label of a call's result. */
export function resultLabel(tool: Tool, binding: Binding | undefined, argumentsLabel: Label, call_id?: string): Label {
  if (!binding || !isResultTrusted(binding)) return ownLabel(tool, call_id);
  return isLookup(binding) ? undefined : whole(argumentsLabel);
}

/** Whether a tool gives only its owner's own data, whoever chose its arguments. */
export function isLookup(binding: Binding): boolean {
  return binding.trust?.result === "lookup" && isResultTrusted(binding);
}

/** The label of a result that is untrusted in itself. */
export function ownLabel(tool: Tool, call_id?: string): Label {
  const feature = isServerTool(tool) ? FEATURE_KINDS.get(tool.pinned.name) : undefined;
  return untrusted({ kind: feature ?? "tool", ref: tool.ref, call_id });
}

export function vouchesForResult(trust: Binding["trust"]): boolean {
  return trust?.result === "trusted" || trust?.result === "lookup";
}

/**
 * A server's annotations can only lower trust: a tool marked `openWorldHint` is untrusted whatever the binding says.
 */
export function isResultTrusted(binding: Binding): boolean {
  const annotations = mcpHandlerOf(binding)?.pinned?.annotations;
  return vouchesForResult(binding.trust) && !(isObject(annotations) && annotations.openWorldHint === true);
}

/** The label of an entry's inputs, as far as the manifest names them. */
export function inputsLabel(manifest: Manifest, names: string[]): Label {
  const distrusted = names.filter((name) => manifest.value.untrusted_data?.inputs.includes(name));
  return recordLabel(distrusted.map((name) => [name, untrusted({ kind: "input", ref: name })]));
}

/**
 * Refuses a name in `untrusted_data.inputs` that no entry takes, since a misspelling would leave the real input
 * trusted.
 */
export function checkInputsExist(program: Program, manifest: Manifest): void {
  if (!manifest.value.untrusted_data?.inputs.length) return;
  const names = program.air.declarations.filter(isCallable).filter(({ kind }) => kind !== "agent").flatMap(
    inputNamesOf,
  );
  manifest.value.untrusted_data.inputs.forEach((name, index) => {
    if (names.includes(name)) return;
    const near = nearest(name, names);
    throw new ToubaError("InvalidToolBindingManifest", "untrusted_data.inputs names an input that no entry takes", {
      help: near
        ? `did you mean "${near}"?`
        : "name a whole input of the entry, as its takes line does; an agent is never one",
      place: manifest.placeOf(["untrusted_data", "inputs", index]),
    });
  });
}

/**
 * The inputs that the manifest marks as untrusted but that none of these entries takes. The mark does not apply to a
 * callee's parameter of the same name.
 */
export function inputsNotTaken(manifest: Manifest, entries: Callable[]): string[] {
  const taken = entries.flatMap(inputNamesOf);
  return manifest.value.untrusted_data?.inputs.filter((name) => !taken.includes(name)) ?? [];
}

function inputNamesOf(entry: Callable): string[] {
  if (!isServerTool(entry)) return entry.takes.map(({ name }) => name);
  const { inputSchema } = entry.pinned;
  return isObject(inputSchema) && isObject(inputSchema.properties) ? Object.keys(inputSchema.properties) : [];
}

export function describeSource({ kind, ref }: Source): string {
  switch (kind) {
    case "tool":
      return `the result of ${nameOf(ref)}`;
    case "input":
      return `the input ${ref}`;
    case "webhook":
      return `the payload of ${nameOf(ref)}`;
    case "resource":
    case "prompt":
      return `a ${kind} of the server ${/^tool:mcp\.(.*)\//.exec(ref)?.[1] ?? ref}`;
    case "client":
      return "what the client saw through its own tools";
  }
}

const FEATURE_KINDS = new Map<string, Source["kind"]>([
  [FEATURE_TOOLS.resources, "resource"],
  [FEATURE_TOOLS.prompts, "prompt"],
]);

function labelAt(label: Label, path: string): Label {
  let depth = 0;
  for (const step of stepsOf(path)) {
    if (step === "*") continue;
    // The first step names an argument, which may well be called `value`. A later one may open an Optional.
    if (depth++ > 0 && (step === "value" || step === "present")) break;
    label = fieldLabel(label, step);
  }
  return whole(label);
}
