import type { HandlerRequest } from "../../../../sdk/wire.ts";
import type { Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Binding } from "../../authority/manifest/manifest.ts";
import type { NetworkRefusal } from "../../authority/grants/network_refusal.ts";
import type { Fence } from "../../authority/grants/permissions.ts";
import type { ToubaError } from "../../errors/touba_error.ts";

/** A call that the gate has allowed. */
export interface Dispatch {
  /** The run's own program, which may be older than the one that new runs start with. */
  program: Program;
  tool: Tool;
  binding: Binding;
  request: HandlerRequest;
  /** The values of the handles that the tool declares. */
  secrets: Record<string, string>;
  /** Aborts when the run is cancelled or out of time. */
  signal: AbortSignal;
  /** Told of each connection or request that Touba did not carry for the handler during this call. */
  onRefusedHost(refusal: NetworkRefusal): void;
}

export type Reply =
  /** The handler answered with this JSON, of which nothing is checked yet. */
  | { kind: "answered"; response: unknown }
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
  /** Starts nothing. Throws if the binding cannot be run as it is written, and otherwise names its fences. */
  admit(tool: Tool, binding: Binding): Fence[];
  /**
   * Does all of a call's waiting and sends nothing, so that the gate can check again before it does. It never rejects:
   * where no process can be had, the reservation's `dispatch` says why. It gives no promise when one is free.
   */
  reserve(call: Dispatch): Reservation | Promise<Reservation>;
}
