import { remoteUrlOf } from "../../core/authority/grants/permissions.ts";
import { describeExcess } from "../../core/authority/grants/resource_limits.ts";
import type { Binding } from "../../core/authority/manifest/manifest.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import type { Code } from "../../core/errors/codes.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { MAX_NESTING } from "../../core/limits.ts";
import type { ExitStatus } from "../sandbox/process_group.ts";
import type { ErrorBody } from "./protocol.ts";

/** Why a server gave no result. */
export type NoResult =
  | { kind: "exited"; status: ExitStatus }
  | { kind: "too_large" | "too_deep" | "garbled" | "cancelled" }
  | { kind: "timeout"; waitedMs: number }
  | { kind: "refused"; error: ErrorBody }
  /**
   * `unsent` never reached the server, and `lost` may have. `expired` means that the server has forgotten the session.
   */
  | { kind: "unsent" | "expired" | "lost"; error: ToubaError };

export function serverLabel(binding: Binding): string {
  const name = serverOf(binding);
  return name === undefined ? "the MCP server" : `the MCP server ${name}`;
}

/** `task` is what the server was asked: "list its tools". */
export function describeOutcome(binding: Binding, task: string, outcome: string): string {
  return `${serverLabel(binding)}, asked to ${task}, ${outcome}`;
}

/** The error for a server that gave no result. It quotes nothing that the server said, which could hold a secret. */
export function explainError(cause: NoResult, binding: Binding, task: string, isStarting = false): ToubaError {
  const fault = (code: Code, what: string, help: string): ToubaError =>
    new ToubaError(code, describeOutcome(binding, task, what), { help });
  const lookInto = isStarting
    ? startAdvice(binding)
    : "see what it prints, with --handler-logs on the command that runs it";
  switch (cause.kind) {
    case "exited": {
      const { success, signal, code, exceeded } = cause.status;
      if (exceeded) {
        const { message, help } = describeExcess(binding.sandbox, exceeded);
        return fault("HandlerResourceLimitExceeded", message, help);
      }
      if (success) return fault("ToolHandlerProcessError", "exited", lookInto);
      return fault(
        "ToolHandlerNonZeroExit",
        signal ? `was killed by ${signal}` : `exited with status ${code}`,
        lookInto,
      );
    }
    case "timeout": {
      const help = "raise timeout_ms if it takes that long, and check that it speaks MCP";
      return fault("ToolHandlerTimeout", `did not answer within ${cause.waitedMs} ms`, help);
    }
    case "cancelled":
      return fault("ToolHandlerProcessError", "was stopped before it answered", "make the call again");
    case "too_large":
      return fault("ToolHandlerOutputTooLarge", "wrote more than it may", "ask for less, or raise max_payload_bytes");
    case "too_deep":
      return fault("NestingTooDeep", `gave an answer nested more than ${MAX_NESTING} levels deep`, "ask for less");
    case "refused":
      return fault("McpProtocolError", `answered with the error ${cause.error.code}`, lookInto);
    case "garbled":
      return fault("McpProtocolError", "gave an answer that is not valid MCP", "use another version of the server");
    default:
      return cause.error;
  }
}

function startAdvice({ handler, sandbox }: Binding): string {
  if (remoteUrlOf({ handler })) {
    return "read what it said, and check its url and headers in the manifest";
  }
  const limits = ["only PATH and the variables that its binding lists"];
  if (!handler.env.includes("HOME")) limits.push("a HOME of its own");
  if (sandbox.required !== false) limits.push("only the folders and hosts that its sandbox lists");
  return `read what it said, or run its command by hand. Under Touba it has ${limits.join(", and ")}`;
}
