import { createToolResult, defineTool, ToubaHandlerError } from "@touba/sdk";
import { askLedger } from "./ask_ledger.ts";

await defineTool<{ order_id: string; cents: number }, { payment_id: string }>({
  toolRef: "tool:examples.refunds/PayRefund",
  inputSignature: [{ name: "order_id", type_ref: "builtin:Text" }, { name: "cents", type_ref: "builtin:Int" }],
  outputType: "type:examples.refunds/Payment",
  requiredGrants: ["network", "secret_read"],
  requiredSecretHandles: ["LEDGER_KEY"],
  run: async ({ request: { order_id, cents }, context: { env, effect, createEffectReceipt } }) => {
    if (!effect) throw new ToubaHandlerError("NotAnExternalWrite", "this binding needs an external_write contract");
    const refund = { cents, idempotencyKey: effect.effect_id };
    const response = await askLedger({ key: env.LEDGER_KEY, orderId: order_id, refund });
    if (!response.ok) {
      // A 4xx is the ledger saying no. After a 5xx it may have paid all the same.
      const effectReceipt = createEffectReceipt({ outcome: response.status < 500 ? "not_applied" : "unknown" });
      throw new ToubaHandlerError("RefundFailed", `the ledger answered HTTP ${response.status}`, { effectReceipt });
    }
    const { payment_id } = await response.json();
    const effectReceipt = createEffectReceipt({ outcome: "applied", receipt_ref: payment_id });
    return createToolResult({ payment_id }, { effectReceipt });
  },
});
