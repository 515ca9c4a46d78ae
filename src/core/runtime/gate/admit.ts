import { type Effect, HANDLER_PROTOCOL, type HandlerRequest } from "../../../../sdk/wire.ts";
import type { Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { manifestMissing } from "../../authority/grants/admission.ts";
import { checkSignedIn } from "../../authority/grants/check_signed_in.ts";
import type { Layer } from "../../authority/grants/permissions.ts";
import { preflight } from "../../authority/grants/preflight.ts";
import type { LeakGuard } from "../../authority/leaks/leak_guard.ts";
import { refuseLeak } from "../../authority/leaks/leaks.ts";
import { type Binding, type Manifest, placeInBinding } from "../../authority/manifest/manifest.ts";
import type { ToolRequest } from "../../authority/request.ts";
import { checkConstraints } from "../../authority/rules/constraints.ts";
import { checkInputOf } from "../../authority/servers/server_refs.ts";
import { sha256 } from "../../digest.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import type { Dispatch, Handlers } from "../ports/handlers.ts";
import { callId, type Round, type ToolCall } from "./call.ts";

/** A call that has passed every check due before its handler. It holds secrets, so it is never recorded. */
export interface Admitted extends Dispatch {
  handlers: Handlers;
  layers: Layer[];
  guard: LeakGuard;
}

/** Checks a call against the manifest, the secrets and the lock as they stand now. Throws the first refusal. */
export async function admit({ call, history, number, key }: Round): Promise<Admitted> {
  const { run: { host, clock, client }, frame, caller, tool, args, meta } = call;
  if (!host.bound) throw manifestMissing(tool);
  const { manifest, handlers } = host.bound;
  const isWrite = manifest.value.bindings.get(tool.ref)?.effect_contract?.kind === "external_write";
  const effect = isWrite ? await describeEffect(call, history.dispatches) : undefined;
  const drift = host.lock?.check(tool.ref);
  if (drift) await drift;
  const view = host.secrets.current(caller.initiator);
  const holdsSecret = view.guard.find(meta ? [args, meta] : args) !== undefined;
  const argsJson = JSON.stringify(args);
  // The entry's own arguments are not kept again, because the journal has them as the run's inputs.
  if (number === 1 && frame.owner && !holdsSecret) frame.journal.keepArguments?.(key, argsJson);
  const checked = preflight(
    {
      program: host.program,
      todaysProgram: host.todaysProgram,
      manifest,
      resolveSecret: (handle) => view.resolve(handle, Date.now(), caller.initiator),
      planLayers: (tool, binding) => handlers.admit(tool, binding, manifest),
    },
    tool,
    { caller: frame.owner, agent: frame.agent?.declaration },
  );
  if (!checked.passed) throw checked.refusals[0];
  const { binding, secrets, layers } = checked;
  const { guard } = view;
  checkCallerStands(call, binding);

  const fault = checkInputOf(host.program, tool, args);
  if (fault) {
    const message = `the arguments of ${nameOf(tool.ref)} do not fit its signature: ${fault.message}`;
    throw new ToubaError("ToolInputSchemaInvalid", message, { help: fault.help });
  }
  checkConstraints(manifest, tool, binding, "input", args);
  if (holdsSecret) refuseLeakInRequest(guard, call);
  checkSize(manifest, tool, binding, meta ? argsJson + JSON.stringify(meta) : argsJson);

  const request = buildRequest(call, binding);
  if (effect) request.effect = effect;
  const { signal } = clock;
  return {
    caller,
    tool,
    args,
    meta,
    client,
    program: host.program,
    binding,
    request,
    secrets,
    signal,
    manifest,
    handlers,
    layers,
    guard,
    onRefusedHost: () => {},
  };
}

/**
 * Repeats the checks whose result can change while a call waits, and throws if one now fails. Returns `false` if a
 * secret or the manifest has changed, in which case the call must be admitted again.
 */
export async function isStillAdmitted(call: ToolCall, admitted: Admitted): Promise<boolean> {
  const { run: { host }, tool } = call;
  const drift = host.lock?.check(tool.ref);
  if (drift) await drift;
  const view = host.secrets.current(call.caller.initiator);
  if (host.bound!.manifest !== admitted.manifest) return false;
  checkCallerStands(call, admitted.binding);
  if (view.guard !== admitted.guard) refuseLeakInRequest(view.guard, call);
  admitted.guard = view.guard;
  return tool.secrets.every((handle) =>
    view.resolve(handle, Date.now(), call.caller.initiator) === admitted.secrets[handle]
  );
}

function checkCallerStands({ run: { host }, caller, tool }: ToolCall, { roles }: Binding): void {
  checkSignedIn(host.currentCaller ? host.currentCaller(caller) : caller, tool, roles);
}

function refuseLeakInRequest(guard: LeakGuard, { tool, args, meta }: ToolRequest): void {
  refuseLeak(guard, meta, "SecretValueInToolArguments", `the _meta of a call to ${nameOf(tool.ref)}`);
  refuseLeak(guard, args, "SecretValueInToolArguments", `the arguments of ${nameOf(tool.ref)}`);
}

function buildRequest(call: ToolCall, { timeout_ms, max_payload_bytes }: Binding): HandlerRequest {
  const { run: { spec: { run_id } }, frame: { owner, agent }, tool, args } = call;
  return {
    protocol: HANDLER_PROTOCOL,
    operation: "invoke",
    tool_ref: tool.ref,
    call_id: callId(call),
    execution_context: {
      run_id,
      caller_ref: owner?.ref ?? null,
      agent_ref: agent?.declaration.ref ?? null,
      agent_invocation_id: agent ? `${run_id}:${agent.path}` : null,
    },
    arguments: args,
    grants: tool.requires,
    secret_handles: tool.secrets,
    memory_accesses: tool.memories,
    limits: { timeout_ms, max_payload_bytes },
  };
}

async function describeEffect(call: ToolCall, attempt_index: number): Promise<Effect> {
  const request_digest = await sha256(JSON.stringify([call.tool.ref, call.args]));
  return { effect_id: callId(call), attempt_index, request_digest };
}

function checkSize(manifest: Manifest, tool: Tool, { max_payload_bytes }: Binding, argsJson: string): void {
  // A UTF-16 code unit takes at most three bytes in UTF-8, so short arguments need no measuring.
  if (argsJson.length * 3 <= max_payload_bytes) return;
  const bytes = new TextEncoder().encode(argsJson).length;
  if (bytes <= max_payload_bytes) return;
  const message = `the arguments of ${
    nameOf(tool.ref)
  } take ${bytes} bytes, and its binding allows ${max_payload_bytes}`;
  throw new ToubaError("ToolHandlerPayloadTooLarge", message, {
    help: "send less, or raise max_payload_bytes",
    place: placeInBinding(manifest, tool.ref, "max_payload_bytes"),
    facts: { bytes, max_payload_bytes },
  });
}
