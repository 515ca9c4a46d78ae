import { createToolResult, defineTool } from "@touba/sdk";
import { writeLedger } from "./ask_ledger.ts";

await defineTool<{ order_id: string; account: string; cents: number }, { payment_id: string }>({
  toolRef: "tool:examples.refunds/PayRefund",
  inputSignature: [{ name: "order_id", type_ref: "builtin:Text" }, { name: "account", type_ref: "builtin:Text" }, {
    name: "cents",
    type_ref: "builtin:Int",
  }],
  outputType: "type:examples.refunds/Payment",
  requiredGrants: ["network", "secret_read"],
  requiredSecretHandles: ["LEDGER_KEY"],
  run: async ({ request: { order_id, account, cents }, context }) => {
    const response = await writeLedger(context, ["orders", order_id, "refunds"], "RefundFailed", { account, cents });
    const { payment_id } = await response.json();
    const effectReceipt = context.createEffectReceipt({ outcome: "applied", receipt_ref: payment_id });
    return createToolResult({ payment_id }, { effectReceipt });
  },
});
