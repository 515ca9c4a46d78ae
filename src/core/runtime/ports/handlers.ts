import type { HandlerRequest } from "../../../../sdk/wire.ts";
import type { Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Endpoint } from "../../authority/grants/host_list.ts";
import type { HostAnswer, NetworkRefusal } from "../../authority/grants/network_refusal.ts";
import type { Layer } from "../../authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../authority/manifest/manifest.ts";
import type { ToolRequest } from "../../authority/request.ts";
import type { ToubaError } from "../../errors/touba_error.ts";
import type { McpClient } from "./client.ts";

/** A call that the gate has allowed. */
export interface Dispatch extends ToolRequest {
  /** The run's own program, which may be older than the one that new runs start with. */
  program: Program;
  /** The manifest that allowed the call. A running process may have read a newer one since. */
  manifest: Manifest;
  binding: Binding;
  /** The call as a process handler reads it. */
  request: HandlerRequest;
  client?: McpClient;
  /** The values of the handles that the tool declares. */
  secrets: Record<string, string>;
  /** Aborts when the run is cancelled or out of time. */
  signal: AbortSignal;
  /** Called for each connection or request of the handler's that Touba refused during this call. */
  onRefusedHost(refusal: NetworkRefusal): void;
  /** Asks a person whether to allow an unlisted host. Absent where nobody can be asked. It never rejects. */
  askAboutHost?(endpoint: Required<Endpoint>): Promise<HostAnswer>;
}

/**
 * An MCP server's complete error: a result with `isError`, or a JSON-RPC error. A `Failure` keeps only the start of it.
 */
export type ReportedError =
  | { result: Record<string, unknown> }
  | { error: { code: number; message: string; data?: unknown } };

export type Reply =
  /** The handler answered with this JSON, of which nothing is checked yet. */
  | { kind: "answered"; response: unknown; reported?: ReportedError }
  /** The handler never received the call, so it had no effect. */
  | { kind: "unsent"; error: ToubaError }
  /** The handler gave no answer, and the call may have taken effect. After an abort, the gate ignores `error`. */
  | { kind: "lost"; error: ToubaError };

/** A process that is ready for one call. The gate calls exactly one of the two methods. */
export interface Reservation {
  /** Enforces the binding's time and size limits, and never rejects. */
  dispatch(call: Dispatch): Promise<Reply>;
  release(): void;
}

/** Runs handlers for the gate. */
export interface Handlers {
  /**
   * Returns the layers of the binding's sandbox, or throws if the binding cannot be run as written. It starts nothing.
   */
  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[];
  /**
   * Waits for a process and sends nothing, so that the gate can repeat its checks before sending. It never rejects: if
   * no process can be had, the reservation's `dispatch` reports why. If a process is free, it returns synchronously.
   */
  reserve(call: Dispatch): Reservation | Promise<Reservation>;
}
