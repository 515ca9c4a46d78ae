import type { EffectReceipt } from "./wire.ts";

/** A value together with the receipt of the effect that produced it. */
export class ToolResult<Value> {
  readonly value: Value;
  readonly effectReceipt: EffectReceipt | undefined;

  constructor(value: Value, effectReceipt: EffectReceipt | undefined) {
    this.value = value;
    this.effectReceipt = effectReceipt;
  }
}

/**
 * Returns a value with a receipt. A handler with no receipt to give returns the bare value.
 *
 * ```ts ignore
 * const effectReceipt = context.createEffectReceipt({ outcome: "applied", receipt_ref: payment.id });
 * return createToolResult({ paid: true }, { effectReceipt });
 * ```
 */
export function createToolResult<Value>(
  value: Value,
  options: { effectReceipt?: EffectReceipt } = {},
): ToolResult<Value> {
  return new ToolResult(value, options.effectReceipt);
}
