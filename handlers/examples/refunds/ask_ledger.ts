import { ToubaHandlerError } from "@touba/sdk";

interface LedgerRequest {
  key: string | undefined;
  orderId: string;
  refund?: { cents: number; idempotencyKey: string };
}

/** Reads an order, or posts a refund of it. */
export function askLedger({ key, orderId, refund }: LedgerRequest): Promise<Response> {
  const ledger = Deno.env.get("LEDGER_URL");
  if (!ledger) throw new ToubaHandlerError("SettingMissing", "set LEDGER_URL in Touba's environment");
  const order = new URL(`/orders/${encodeURIComponent(orderId)}`, ledger);
  const headers = { authorization: `Bearer ${key}` };
  if (!refund) return fetch(order, { headers });
  return fetch(`${order}/refunds`, {
    method: "POST",
    headers: { ...headers, "idempotency-key": refund.idempotencyKey, "content-type": "application/json" },
    body: JSON.stringify({ cents: refund.cents }),
  });
}
