import type { Tool } from "../../core/air/model.ts";
import type { Layer } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Dispatch, Handlers, Reply, Reservation } from "../../core/runtime/ports/handlers.ts";

/** What a call that was held gets, once its run has been stopped. */
const HELD: Reservation = { dispatch: () => Promise.resolve({ kind: "unsent", error: draining() }), release() {} };

/** Lets a server stop its runs between calls. Stopping one during a call would leave that call's outcome unknown. */
export class HoldableHandlers implements Handlers {
  readonly #inFlight = new Set<Promise<Reply>>();
  #isHolding = false;

  constructor(private readonly handlers: Handlers) {}

  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[] {
    return this.handlers.admit(tool, binding, manifest);
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    if (this.#isHolding) return untilAborted(call.signal).then(() => HELD);
    const reservation = this.handlers.reserve(call);
    return reservation instanceof Promise
      ? reservation.then((each) => this.#holdable(each))
      : this.#holdable(reservation);
  }

  /** Sends no further call, and resolves when those already sent have ended. */
  async hold(): Promise<void> {
    this.#isHolding = true;
    await Promise.all(this.#inFlight);
  }

  #holdable(reservation: Reservation): Reservation {
    return { dispatch: (call) => this.#send(call, reservation), release: () => reservation.release() };
  }

  async #send(call: Dispatch, reservation: Reservation): Promise<Reply> {
    if (this.#isHolding) {
      reservation.release();
      await untilAborted(call.signal);
      return await HELD.dispatch(call);
    }
    const reply = reservation.dispatch(call);
    this.#inFlight.add(reply);
    return await reply.finally(() => this.#inFlight.delete(reply));
  }
}

async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await new Promise((aborted) => signal.addEventListener("abort", aborted));
}

export function draining(): ToubaError {
  return new ToubaError("ServerDraining", "the server is shutting down", { help: "try again when it is back" });
}
