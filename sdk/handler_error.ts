import type { EffectReceipt } from "./wire.ts";

/**
 * The only error whose message reaches the caller. Secrets in it are masked, and a long message is truncated.
 *
 * ```ts ignore
 * throw new ToubaHandlerError("CatalogueUnavailable", "the catalogue answered 503");
 * ```
 */
export class ToubaHandlerError extends Error {
  override readonly name = "ToubaHandlerError";
  readonly code: string;
  /** For an external write: without a receipt, Touba cannot tell whether the failed call had its effect. */
  readonly effectReceipt: EffectReceipt | undefined;

  constructor(code: string, message: string, options: { effectReceipt?: EffectReceipt; cause?: unknown } = {}) {
    // In plain JavaScript it is easy to pass the message alone, as to any other Error.
    super(message ?? code, options);
    this.code = code;
    this.effectReceipt = options.effectReceipt;
  }
}
