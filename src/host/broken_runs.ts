import type { Ref, Tool } from "../core/air/model.ts";
import { isCallable } from "../core/air/program.ts";
import { nameOf } from "../core/air/refs.ts";
import type { Type, TypedField } from "../core/air/types.ts";
import { checkSignedIn } from "../core/authority/grants/check_signed_in.ts";
import { collect } from "../core/authority/grants/preflight.ts";
import { checkConstraints } from "../core/authority/rules/constraints.ts";
import { isFromPins, isServerTool, serverOf } from "../core/authority/servers/server_refs.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { dryRun } from "../core/runtime/dry_run.ts";
import type { Host } from "../core/runtime/ports/host.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import { allUnfinished } from "../platform/journal/unfinished_runs.ts";
import type { OpenHost } from "./open_host.ts";
import type { RunService } from "./run_service.ts";
import { serverScope } from "./server_scope.ts";

/** Unfinished runs that the same faults would stop. */
export interface BrokenRuns {
  runIds: string[];
  faults: Diagnostic[];
}

/**
 * The unfinished runs that a server with these entries and the current files could not finish. Nothing is replayed, so
 * a fault counts if the run's entry can reach it, even if the run is already past that call. `servers` are the only MCP
 * servers to be offered, unless it is empty.
 */
export function brokenRuns(service: RunService, entries: Ref[], servers: string[]): BrokenRuns[] {
  const scope = serverScope(service.host, entries);
  const runs = allUnfinished(service.store.database, { ...scope, excluded: [] }).filter((run) => !run.is_cancelled);
  /** A call to a server goes on only when its client repeats it, which needs that server to be offered. */
  function isLeftOut(entry: Ref): boolean {
    const binding = service.host.bound?.manifest.value.bindings.get(entry);
    if (!binding || !isFromPins(binding) || entries.includes(entry)) return false;
    return servers.length > 0 && !servers.includes(serverOf(binding)!);
  }
  const groups = Map.groupBy(runs, (run) => `${run.air_digest} ${run.entry_ref} ${run.is_approved}`);
  return [...groups.values()].flatMap((alike) => {
    const errors: ToubaError[] = [];
    const faults: Diagnostic[] = [];
    const run = alike[0]!;
    if (scope.excluded?.includes(run.entry_ref) || isLeftOut(run.entry_ref)) errors.push(notOffered(run.entry_ref));
    const reached = collect(errors, () => {
      const host = service.programFor(run);
      const entry = host.program.find(run.entry_ref);
      if (!entry || !isCallable(entry)) throw notOffered(run.entry_ref);
      faults.push(...dryRun(host, entry).faults);
      const tools = host.program.toolsReachableFrom(entry);
      for (const tool of tools) collect(errors, () => checkSignature(host, tool));
      return { host, tools };
    });
    faults.push(...errors.flatMap(({ diagnostics }) => diagnostics));
    const each = alike.map(({ run_id }) => {
      const own = reached ? ownFaults(reached.host, reached.tools, () => service.store.get(run_id)) : [];
      return { run_id, faults: [...faults, ...own] };
    }).filter(({ faults }) => faults.length > 0);
    return [...Map.groupBy(each, ({ faults }) => JSON.stringify(faults)).values()].map((same) => ({
      runIds: same.map(({ run_id }) => run_id),
      faults: same[0]!.faults,
    }));
  });
}

/** What would refuse one run and not every run of its entry: its initiator, and the calls that wait for approval. */
function ownFaults(host: OpenHost, tools: Tool[], read: () => StoredRun): Diagnostic[] {
  const errors: ToubaError[] = [];
  const { spec, ending } = collect(errors, read) ?? {};
  const manifest = host.bound?.manifest;
  for (const tool of tools) {
    const binding = manifest?.value.bindings.get(tool.ref);
    if (!spec || !manifest || !binding) continue;
    collect(errors, () => checkSignedIn(host.currentCaller!(spec), tool, binding.roles));
    for (const { approval_ref, context } of ending?.pending_approvals ?? []) {
      if (approval_ref !== `approval:${tool.ref}`) continue;
      collect(errors, () => checkConstraints(manifest, tool, binding, "input", context));
    }
  }
  return errors.flatMap(({ diagnostics }) => diagnostics);
}

function notOffered(entry: Ref): ToubaError {
  return new ToubaError("EntryNotFound", `${entry} is no longer offered`, {
    help: "offer it again until these runs have ended, or cancel them",
  });
}

/**
 * Throws if a tool's current handler would refuse an older program's arguments, or return what that program refuses.
 */
function checkSignature({ program, todaysProgram }: Host, tool: Tool): void {
  const todays = todaysProgram?.find(tool.ref);
  if (!todaysProgram || todays?.kind !== "tool" || isServerTool(tool)) return;
  const help = "keep the tool as it was until these runs have ended, and give the new one another name";
  const name = nameOf(tool.ref);
  if (!fieldsFit(program.types.fields(tool.takes), todaysProgram.types.fields(todays.takes), { allowsExtra: false })) {
    throw new ToubaError("CallArgumentsInvalid", `${name} no longer takes what an older program sends`, { help });
  }
  if (tool.gives === null) return;
  const given = todays.gives === null ? undefined : todaysProgram.types.of(todays.gives);
  if (given && fits(given, program.types.of(tool.gives), { allowsExtra: true })) return;
  throw new ToubaError("ToolOutputSchemaInvalid", `${name} no longer gives what an older program expects`, { help });
}

interface Fitting {
  allowsExtra: boolean;
  /** The pairs of records that are being compared, since a type may hold itself. */
  seen?: Set<string>;
}

/** Whether a value of one program's type is also a value of another program's. Constraints on fields are left out. */
function fits(given: Type, wanted: Type, fitting: Fitting): boolean {
  if (wanted.kind === "optional") return fits(given.kind === "optional" ? given.value : given, wanted.value, fitting);
  if (given.kind === "list" && wanted.kind === "list") return fits(given.item, wanted.item, fitting);
  if (given.kind === "enum" && wanted.kind === "enum") {
    return given.members.every((each) => wanted.members.includes(each));
  }
  if (given.kind !== "record" || wanted.kind !== "record") return given.kind === wanted.kind || wanted.kind === "json";
  const [seen, pair] = [fitting.seen ??= new Set(), `${given.ref} ${wanted.ref}`];
  return seen.has(pair) || (seen.add(pair) && fieldsFit(given.fields, wanted.fields, fitting));
}

function fieldsFit(given: TypedField[], wanted: TypedField[], fitting: Fitting): boolean {
  const types = new Map(given.map(({ name, type }) => [name, type]));
  const hasExtra = given.some(({ name }) => !wanted.some((field) => field.name === name));
  return (fitting.allowsExtra || !hasExtra) &&
    wanted.every(({ name, type }) =>
      types.has(name) ? fits(types.get(name)!, type, fitting) : type.kind === "optional"
    );
}
