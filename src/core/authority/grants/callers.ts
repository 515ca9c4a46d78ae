import type { Callable } from "../../air/model.ts";
import { isCallable, type Program, targetsOf } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";

const targets = new WeakMap<Callable, Set<string>>();

/** Who may call whom. The compiler has checked this, but an AIR can be edited after it is compiled. */
export function checkCaller(caller: Callable, callee: Callable): void {
  if (callee.kind === "function") return;
  if (!targets.has(caller)) targets.set(caller, new Set(targetsOf(caller)));
  if (caller.kind === "function" || !targets.get(caller)!.has(callee.ref)) {
    throw new ToubaError("CallNotDeclaredInUses", `${nameOf(caller.ref)} may not call ${nameOf(callee.ref)}`, {
      help: "list it under uses, and compile the source again",
    });
  }
  if (callee.kind === "agent" && !callee.callable_by.includes(caller.ref)) {
    throw new ToubaError("UnauthorizedAgentInvocation", `${nameOf(caller.ref)} may not call ${nameOf(callee.ref)}`, {
      help: "name the caller in the agent's callable_by, and compile the source again",
    });
  }
}

/** The declarations that no other calls, which are a program's natural entries. */
export function uncalled(program: Program): Callable[] {
  const callables = program.air.declarations.filter(isCallable);
  const called = new Set(callables.flatMap((caller) => targetsOf(caller).filter((ref) => ref !== caller.ref)));
  return callables.filter(({ ref }) => !called.has(ref));
}
