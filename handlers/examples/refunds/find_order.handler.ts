import { defineTool, ToubaHandlerError } from "@touba/sdk";
import { readLedger } from "./ask_ledger.ts";

await defineTool<string, { id: string; item: string; paid_cents: number; account: string }>({
  toolRef: "tool:examples.refunds/FindOrder",
  inputSignature: [{ name: "order_id", type_ref: "builtin:Text" }],
  outputType: "type:examples.refunds/Order",
  requiredGrants: ["network", "secret_read"],
  requiredSecretHandles: ["LEDGER_KEY"],
  run: async ({ request: orderId, context }) => {
    const response = await readLedger(context, ["orders", orderId]);
    if (!response.ok) throw new ToubaHandlerError("OrderUnavailable", `the ledger answered HTTP ${response.status}`);
    const { id, item, paid_cents, account } = await response.json();
    return { id, item, paid_cents, account };
  },
});
