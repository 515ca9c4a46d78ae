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
  /** Told of each connection or request that Touba did not carry for the handler during this call. */
  onRefusedHost(refusal: NetworkRefusal): void;
  /** Puts a host that is not listed to a person. Absent where nobody can be asked. It never rejects. */
  askAboutHost?(endpoint: Required<Endpoint>): Promise<HostAnswer>;
}

/** An MCP server's error as it gave it: a result with `isError`, or a JSON-RPC error. A failure has only its start. */
export type ReportedError =
  | { result: Record<string, unknown> }
  | { error: { code: number; message: string; data?: unknown } };

export type Reply =
  /** The handler answered with this JSON, of which nothing is checked yet. */
  | { kind: "answered"; response: unknown; reported?: ReportedError }
  /** The handler never received the call, so it had no effect. */
  | { kind: "unsent"; error: ToubaError }
  /** The handler may have acted, and gave no answer. After an abort, the gate ignores `error`. */
  | { kind: "lost"; error: ToubaError };

/** A process that is ready for one call. The gate calls exactly one of the two methods. */
export interface Reservation {
  /** Enforces the binding's time and size limits, and never rejects. */
  dispatch(call: Dispatch): Promise<Reply>;
  release(): void;
}

/** Runs handlers for the gate. */
export interface Handlers {
  /** Starts nothing. Throws if the binding cannot be run as it is written, and otherwise names the layers of its sandbox. */
  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[];
  /**
   * Does all of a call's waiting and sends nothing, so that the gate can check again before it does. It never rejects:
   * where no process can be had, the reservation's `dispatch` says why. It gives no promise when one is free.
   */
  reserve(call: Dispatch): Reservation | Promise<Reservation>;
}
