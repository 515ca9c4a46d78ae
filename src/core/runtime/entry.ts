import type { Callable } from "../air/model.ts";
import { isCallable, type Program, targetsOf } from "../air/program.ts";
import { moduleOf, nameOf } from "../air/refs.ts";
import { nearest } from "../errors/nearest.ts";
import { ToubaError } from "../errors/touba_error.ts";

/** Where a run starts: what `wanted` names, or else the program's natural entry. */
export function selectEntry(program: Program, wanted?: string): Callable {
  const entry = wanted === undefined ? defaultEntry(program) : selectExposed(program, wanted);
  const user = entry.kind === "tool" && callables(program).find((each) => targetsOf(each).includes(entry.ref));
  if (!user) return entry;
  // Starting at the tool would skip whatever its caller checks first, such as an approval.
  throw new ToubaError("UnauthorizedToolInvocation", `${nameOf(entry.ref)} is called by others, so it is no entry`, {
    help: `start at what uses it, such as ${nameOf(user.ref)}, or name it in a server's --expose`,
  });
}

/**
 * Finds an entry that a server exposes. Any tool qualifies, since exposing it is the operator's consent to direct
 * calls.
 */
export function selectExposed(program: Program, wanted: string): Callable {
  const all = callables(program);
  const [entry, ...namesakes] = all.filter(({ ref }) => ref === wanted || nameOf(ref) === wanted);
  if (entry === undefined) {
    const near = nearest(wanted, all.flatMap(({ ref }) => [nameOf(ref), ref]));
    throw new ToubaError("EntryNotFound", "the program has no entry of that name", {
      help: near ? `did you mean ${near}?` : "name a strategy, skill, function or tool that the program declares",
    });
  }
  if (namesakes.length > 0) {
    throw new ToubaError("EntryAmbiguous", `several modules declare ${wanted}`, {
      help: `give its whole ref: ${[entry, ...namesakes].map(({ ref }) => ref).join(" or ")}`,
    });
  }
  if (entry.kind !== "agent") return entry;
  throw new ToubaError("UnauthorizedAgentInvocation", `${nameOf(entry.ref)} is an agent, which is never an entry`, {
    help: "start at a strategy that its callable_by names",
  });
}

function defaultEntry(program: Program): Callable {
  const all = callables(program);
  const own = all.filter(({ ref }) => moduleOf(ref) === moduleOf(program.air.module_ref));
  for (const candidates of [own, all]) {
    const first = (kind: Callable["kind"]): Callable | undefined => candidates.find((each) => each.kind === kind);
    const tools = candidates.filter((each) => each.kind === "tool");
    const entry = first("strategy") ?? first("skill") ?? first("function") ?? (tools.length === 1 && tools[0]);
    if (entry) return entry;
  }
  throw new ToubaError("EntryNotFound", "the program has no strategy, skill, function or single tool to start at", {
    help: "add one, or choose a tool with --entry",
  });
}

function callables(program: Program): Callable[] {
  return program.air.declarations.filter(isCallable);
}
