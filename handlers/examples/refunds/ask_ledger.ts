import { type ToolContext, ToubaHandlerError } from "@touba/sdk";

export function readLedger({ env }: ToolContext, path: string[]): Promise<Response> {
  return fetch(addressOf(path), { headers: { authorization: `Bearer ${env.LEDGER_KEY}` } });
}

/** Posts under the effect's id, so that the ledger knows a repeat. A failure has the code `code`, and a receipt. */
export async function writeLedger(context: ToolContext, path: string[], code: string, body = {}): Promise<Response> {
  const { env, effect, createEffectReceipt } = context;
  if (!effect) throw new ToubaHandlerError("NotAnExternalWrite", "this binding needs an external_write contract");
  const response = await fetch(addressOf(path), {
    method: "POST",
    headers: {
      "authorization": `Bearer ${env.LEDGER_KEY}`,
      "content-type": "application/json",
      "idempotency-key": effect.effect_id,
    },
    body: JSON.stringify(body),
  });
  if (response.ok) return response;
  await response.body?.cancel();
  // A 4xx is the ledger saying no. After a 5xx it may have acted all the same.
  const effectReceipt = createEffectReceipt({ outcome: response.status < 500 ? "not_applied" : "unknown" });
  throw new ToubaHandlerError(code, `the ledger answered HTTP ${response.status}`, { effectReceipt });
}

function addressOf(path: string[]): URL {
  const ledger = Deno.env.get("LEDGER_URL");
  if (!ledger) throw new ToubaHandlerError("SettingMissing", "set LEDGER_URL in Touba's environment");
  return new URL(`/${path.map(encodeURIComponent).join("/")}`, ledger);
}
