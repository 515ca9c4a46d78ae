import { defineTool } from "@touba/sdk";
import { writeLedger } from "./ask_ledger.ts";

await defineTool<string, null>({
  toolRef: "tool:examples.refunds/ReversePayment",
  inputSignature: [{ name: "payment_id", type_ref: "builtin:Text" }],
  outputType: null,
  requiredGrants: ["network", "secret_read"],
  requiredSecretHandles: ["LEDGER_KEY"],
  run: async ({ request: paymentId, context }) => {
    const response = await writeLedger(context, ["payments", paymentId, "reversal"], "ReversalFailed");
    await response.body?.cancel();
    return null;
  },
});
