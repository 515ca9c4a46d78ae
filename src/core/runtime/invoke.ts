import { checkArguments, checkValue } from "../air/check_value.ts";
import type { Callable, Fields, Routine, Value } from "../air/model.ts";
import { nameOf, placeOf } from "../air/refs.ts";
import { checkCaller } from "../authority/grants/callers.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { MAX_INVOCATION_DEPTH } from "../limits.ts";
import { runAgent } from "./agents/agent.ts";
import { attempt } from "./attempt.ts";
import { Body } from "./body.ts";
import { byName, type Invocation, type Invoke } from "./calls.ts";
import { Scope } from "./expressions/scope.ts";
import type { Frame } from "./frame.ts";
import { callTool } from "./gate/gate.ts";
import { Halt } from "./halt.ts";
import { traceFailure } from "./result.ts";
import type { Run } from "./run.ts";
import type { Site } from "./trace.ts";

/** Every call of every kind: checks that the caller may make it, and traces it. */
export const invoke: Invoke = async (run, caller, invocation) => {
  const { callee, args, node, unchecked } = invocation;
  const site = { key: caller.nextKey(), ref: callee.ref, node };
  // Inner function calls are not traced: they have no side effects, and one in a loop would flood the trace.
  const isTraced = callee.kind !== "function" || caller.owner === undefined;
  const call = {
    call_id: `${run.spec.run_id}:${site.key}`,
    target_ref: callee.ref,
    caller_ref: caller.owner?.ref ?? null,
  };
  const started = performance.now();
  if (isTraced) run.trace.emit("call_started", site, call);
  try {
    if (caller.owner) checkCaller(caller.owner, callee);
    if (unchecked && callee.kind !== "tool") checkTakenByName(run, callee, args);
    const value = await enter(run, caller, site, invocation);
    const duration_ms = Math.round((performance.now() - started) * 1000) / 1000;
    if (isTraced) {
      run.trace.emit("call_completed", site, { call_id: call.call_id, target_ref: callee.ref, duration_ms });
    }
    return value;
  } catch (thrown) {
    if (thrown instanceof ToubaError) traceFailure(run.trace, site, thrown.at(placeOf(node)));
    throw thrown;
  }
};

function enter(run: Run, caller: Frame, site: Site, invocation: Invocation): Promise<Value> {
  const { callee, args, label } = invocation;
  caller.resultLabel = undefined;
  if (callee.kind === "tool") {
    // A client's `_meta` is for the tool that it named, and not for those that a skill goes on to call.
    const meta = caller.owner ? undefined : run.spec.meta;
    return callTool({ caller: run.caller, tool: callee, args, meta, label, run, frame: caller, site });
  }
  if (caller.depth >= MAX_INVOCATION_DEPTH) {
    throw new ToubaError("InvocationDepthLimitExceeded", `calls are nested more than ${MAX_INVOCATION_DEPTH} deep`, {
      help: "end the recursion sooner, or use a loop",
    });
  }
  const frame = caller.enter(callee, site.key);
  const work = callee.kind === "agent"
    ? runAgent({ run, frame, site, agent: callee, inputs: args, label }, invoke)
    : runRoutine(run, frame, callee, invocation);
  return work.finally(() => {
    caller.previousSigner = frame.previousSigner;
    caller.resultLabel = frame.resultLabel;
  });
}

async function runRoutine(run: Run, frame: Frame, routine: Routine, { args, label }: Invocation): Promise<Value> {
  // Awaiting continues on a fresh stack, so that deep recursion through nested blocks cannot overflow it.
  await undefined;
  const ending = await attempt(frame, async () => {
    const { value, isGiven } = await new Body(run, frame, routine, invoke).execute(Scope.of(args, label));
    return isGiven ? value : checkGives(run, routine, value);
  });
  if ("value" in ending) return ending.value;
  const { error } = ending;
  const rule = routine.on_failure.find(({ family }) => family === error.family);
  if (!rule) throw error;

  const site = { key: frame.path, ref: routine.ref, node: rule };
  const { fallback_ref, family: failure_family } = rule;
  traceFailure(run.trace, site, error);
  run.trace.emit("fallback_selected", site, { fallback_ref, failure_family, runtime_error_code: error.code });
  if (fallback_ref === null) throw new Halt("stopped", "explicit_stop");
  const fallback = byName(run.host.program.callable(fallback_ref), Scope.of(args, label), rule);
  return checkGives(run, routine, await invoke(run, frame, fallback));
}

function checkTakenByName({ host }: Run, callee: Callable, args: Fields): void {
  const fault = checkArguments(host.program, callee.takes, args);
  if (!fault) return;
  const message = `${nameOf(callee.ref)} takes its arguments from its caller's values by name, and ${fault.message}`;
  throw new ToubaError("CallArgumentsInvalid", message, { help: "pass each argument explicitly: with NAME as VALUE" });
}

/** Checks the results that the compiler could not type: a body's last value, and a fallback's result. */
function checkGives({ host }: Run, routine: Routine, value: Value): Value {
  const fault = routine.gives === null ? undefined : checkValue(host.program, routine.gives, value);
  if (!fault) return value;
  throw new ToubaError("ResultTypeMismatch", `${nameOf(routine.ref)} ends without what it gives: ${fault.message}`, {
    help: "end every path with give",
    place: placeOf(routine),
  });
}
