import { isAbsolute, relative } from "node:path";
import { effectivePermissions, layersOf, type SandboxScope } from "../../core/authority/grants/permissions.ts";
import { printableLine } from "../../core/errors/printable.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { MAX_VALUE_ITEMS } from "../../core/limits.ts";
import { fileUrl } from "../files/file_url.ts";
import { isFile, realPath } from "../files/paths.ts";
import { handlerEntry, manifestFolder, testPathOf } from "../sandbox/handler_entry.ts";
import { type Bound, refusal } from "../sandbox/plan_sandbox.ts";
import { describeExcess } from "../../core/authority/grants/resource_limits.ts";
import { adviceFor, findDenial, pathDenial, withDenial } from "./explain_denial.ts";
import type { ProcessOutcome } from "./handler_process.ts";

/** By Deno's name for the permission. */
const DENIALS = new Map<string, { attempt: string; scope: SandboxScope }>([
  ["net", { attempt: "reach a host", scope: "network_hosts" }],
  ["read", { attempt: "read a path", scope: "read_paths" }],
  ["write", { attempt: "write a path", scope: "write_paths" }],
  ["run", { attempt: "start a program", scope: "commands" }],
  ["code", { attempt: "import a file", scope: "code_paths" }],
]);

const NEVER_OPEN = new Map([
  ["import", "import a remote module"],
  ["ffi", "load native code"],
  ["sys", "read facts about the system"],
]);

/** Why a start may fail now and succeed later. */
const MACHINE_FAULTS = new Map([
  ["EMFILE", "Touba has too many files open"],
  ["ENFILE", "the system has too many files open"],
  ["ENOMEM", "the system has no memory left"],
  ["EAGAIN", "the system allows no more processes"],
  ["ENOSPC", "the disk is full"],
]);

const KEEP_ALIVE_HINT =
  "if it does not use @touba/sdk or speak the keep-alive wire, remove keep_alive from its binding";

/** The error for a process that gave no response. `wasSent` says whether it had been given the request. */
export function explainEnding(bound: Bound, ending: ProcessOutcome, wasSent: boolean): ToubaError {
  const { timeout_ms, max_payload_bytes } = bound.binding;
  switch (ending.kind) {
    case "exited":
      return withDenial(explainExit(bound, ending, wasSent), findDenial(bound, saidIn(ending)));
    case "timeout": {
      const help = "raise timeout_ms if the work takes that long";
      return refusal(bound, "ToolHandlerTimeout", `did not answer within ${timeout_ms} ms`, help, "timeout_ms");
    }
    case "never_ready": {
      const message = `did not say that it was ready within ${ending.waitedMs} ms of its start`;
      const help = `${KEEP_ALIVE_HINT}; if it is slow to load, raise timeout_ms`;
      return refusal(bound, "ToolHandlerTimeout", message, help, "handler", "keep_alive");
    }
    case "too_large": {
      const message = `wrote more than its limit of ${max_payload_bytes} bytes`;
      const help = "have it return less, or raise max_payload_bytes";
      return refusal(bound, "ToolHandlerOutputTooLarge", message, help, "max_payload_bytes");
    }
    case "refused":
      return ending.error;
    default:
      return refusal(bound, "ToolHandlerProcessError", "was stopped before it answered", "run it again", "handler");
  }
}

/** Everything that a handler said about why it failed, as one text. */
export function saidIn({ stderr = "", fault }: ProcessOutcome): string {
  return fault?.errno ? `${stderr}\n${fault.errno} '${fault.path ?? ""}'` : stderr;
}

/** The error for one of Deno's denials that the handler did not catch, if there was one. */
export function explainDenial(bound: Bound, { fault }: ProcessOutcome): ToubaError | undefined {
  if (!fault?.denied || !layersOf(bound.binding).includes("permissions")) return undefined;
  const code = "ToolHandlerSandboxAccessDenied";
  const denial = DENIALS.get(fault.denied);
  if (!denial) {
    const attempt = NEVER_OPEN.get(fault.denied) ?? "reach a part of the system";
    const help = "no grant opens that: install packages into node_modules, and use node for what needs more";
    return refusal(bound, code, `tried to ${attempt}, which no deno handler may`, help, "handler");
  }
  const { attempt, scope } = denial;
  const message = `tried to ${attempt} that its sandbox does not allow`;
  const help = (fault.path && pathDenial(bound, scope, fault.path)?.help) || adviceFor(bound, scope, "it");
  const isOpened = effectivePermissions(bound.tool, bound.binding).opened.includes(scope);
  return refusal(bound, code, message, help, ...isOpened ? ["sandbox", scope] : ["grants"]);
}

export function invalidJson(bound: Bound, isEmpty: boolean): ToubaError {
  const message = isEmpty ? "ended without a response" : "wrote something that is not one JSON value in UTF-8";
  const trap = layersOf(bound.binding).includes("permissions") ? "; import.meta.main is false in a deno handler" : "";
  const help = isEmpty
    ? `it must await defineTool as it loads, or write {"ok":true,"value":…} to stdout${trap}`
    : 'stdout must hold only {"ok":true,"value":…}; write logs to stderr, or use @touba/sdk';
  return refusal(bound, "ToolHandlerInvalidJson", message, help, "handler");
}

export function tooManyValues(bound: Bound): ToubaError {
  const message = `wrote a response of more than ${MAX_VALUE_ITEMS} values`;
  return refusal(bound, "ToolHandlerOutputTooLarge", message, "have it return less", "handler");
}

/** The system's message may quote the environment, so only the error's code is shown. */
export function cannotStart(bound: Bound, thrown: unknown): ToubaError {
  const { code, name } = thrown as Error & { code?: string };
  const cause = MACHINE_FAULTS.get(code ?? "");
  if (cause) return machineFault(bound, code!, `could not be started, since ${cause}`);
  const help = "check the command and its #! line, and that no secret is very large or holds a NUL character";
  return refusal(
    bound,
    "ToolHandlerProcessError",
    `could not be started (${code ?? name})`,
    help,
    "handler",
    "command",
  );
}

export function relayFailed(bound: Bound, status: Deno.CommandStatus, stderr: string): ToubaError {
  if (status.signal || status.code > 128) return machineFault(bound, "ENOMEM", "lost its relay as that started");
  const message = `needs a network of its own, and this system cannot make one (${
    printableLine(stderr.split("\n")[0]!)
  })`;
  const help = "it takes Linux 5.5 or later, with seccomp and with one user namespace allowed inside another";
  return refusal(bound, "HandlerSandboxUnavailable", message, help, "sandbox", "required");
}

/** An error that is marked as a fault of the machine, so that the gate does not record it as final. */
function machineFault(bound: Bound, fault: string, message: string): ToubaError {
  const error = refusal(bound, "ToolHandlerProcessError", message, "free that up, then resume the run", "handler");
  return new ToubaError(error.code, error.message, { ...error.diagnostics[0]!, facts: { machine_fault: fault } });
}

function explainExit(
  bound: Bound,
  { status, fault }: ProcessOutcome & { kind: "exited" },
  wasSent: boolean,
): ToubaError {
  if (status.exceeded) {
    const { message, help } = describeExcess(bound.binding.sandbox, status.exceeded);
    return refusal(bound, "HandlerResourceLimitExceeded", message, help, "sandbox", status.exceeded);
  }
  const isPython = handlerEntry(bound.manifest, bound.binding)?.path.endsWith(".py");
  // The kernel's out-of-memory killer sends SIGKILL, which the OS sandbox passes on as status 137.
  if (!wasSent && (status.signal === "SIGKILL" || status.code === 137)) {
    return machineFault(bound, "ENOMEM", "was killed before it was ready, as happens when memory runs out");
  }
  if (fault?.sdk_missing && !status.success) {
    const help = `in the project's folder, run: touba sdk install${isPython ? " python" : ""}`;
    const message = `imports ${isPython ? "touba_sdk" : "@touba/sdk"}, which is not installed`;
    return refusal(bound, "ToolHandlerSdkMissing", message, help, "handler");
  }
  if (fault?.import_missing && !status.success) {
    const name = fault.import_name === undefined ? "" : `: ${shortName(bound, fault.import_name)}`;
    const message = `imports a file or a package that cannot be found${name}`;
    const fix = isPython
      ? "install it for that Python"
      : "write a file's path with its extension, and install packages with npm";
    const help = `${fix}; ${debuggingHint(bound)}`;
    return refusal(bound, "ToolHandlerNonZeroExit", message, help, "handler");
  }
  const { handler } = bound.binding;
  const when = wasSent ? "before it answered" : "before it was ready";
  const mayNotSpeak = !wasSent && !fault && handler.kind === "process" && handler.keep_alive;
  const help = mayNotSpeak ? `${debuggingHint(bound)}; ${KEEP_ALIVE_HINT}` : debuggingHint(bound);
  if (status.success) return refusal(bound, "ToolHandlerProcessError", `exited ${when}`, help, "handler");
  const how = status.signal ? `was killed by ${status.signal}` : `exited with status ${status.code}`;
  const cause = fault?.error_class ? `, on an uncaught ${fault.error_class}` : "";
  return refusal(bound, "ToolHandlerNonZeroExit", `${how} ${when}${cause}`, help, "handler");
}

/** Deno names a file by its URL, and Node by its path. */
function shortName({ manifest }: Bound, specifier: string): string {
  const project = realPath(manifestFolder(manifest));
  return isAbsolute(specifier) ? relative(project, specifier) : specifier.replace(`${fileUrl(project)}/`, "");
}

function debuggingHint({ manifest, binding }: Bound): string {
  const entry = relative(Deno.cwd(), handlerEntry(manifest, binding)?.path ?? "");
  const test = testPathOf(entry);
  const logs = "--handler-logs shows its output and its exceptions";
  if (test === entry || (entry.endsWith(".py") && !isFile(test))) return logs;
  const isNode = binding.handler.command !== "deno" && !entry.endsWith(".py");
  const flags = `${logs}, and in a dev project --handler-diagnostics FILE records its line`;
  if (isFile(test)) {
    return `to see the exception, run: ${isNode ? "node --test" : "touba handler test"} ${quoted(test)}; ${flags}`;
  }
  const load = isNode ? `node ${quoted(entry)} < /dev/null` : `touba handler test ${quoted(entry)}`;
  return `to see the exception, load it with: ${load}, or test it with @touba/sdk/testing; ${flags}`;
}

function quoted(path: string): string {
  return /\s/.test(path) ? `"${path}"` : path;
}
