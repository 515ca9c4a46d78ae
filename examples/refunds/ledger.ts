const ORDERS = [{ id: "A-1042", item: "Teapot", paid_cents: 3400 }, {
  id: "A-1043",
  item: "Piano",
  paid_cents: 480000,
}];

/** A made-up shop's ledger. A refund that is sent again under the same `Idempotency-Key` is paid only once. */
export class Ledger {
  readonly refunds = new Map<string, { payment_id: string; order_id: string; cents: number }>();

  constructor(private readonly key: string) {}

  async answer(request: Request): Promise<Response> {
    if (request.headers.get("authorization") !== `Bearer ${this.key}`) return new Response(null, { status: 401 });
    const [, id, refunds] = /^\/orders\/([^/]+)(\/refunds)?$/.exec(new URL(request.url).pathname) ?? [];
    const order = ORDERS.find((each) => each.id === id);
    if (!order) return new Response(null, { status: 404 });
    if (!refunds) return Response.json(order);

    const { cents } = await request.json();
    const idempotencyKey = request.headers.get("idempotency-key") ?? crypto.randomUUID();
    if (!this.refunds.has(idempotencyKey)) {
      const earlier = [...this.refunds.values()].filter((refund) => refund.order_id === order.id);
      const refunded = earlier.reduce((total, refund) => total + refund.cents, cents);
      if (refunded > order.paid_cents) return new Response(null, { status: 409 });
      this.refunds.set(idempotencyKey, { payment_id: `pay_${this.refunds.size + 1}`, order_id: order.id, cents });
    }
    return Response.json(this.refunds.get(idempotencyKey));
  }
}

if (import.meta.main) {
  const ledger = new Ledger(Deno.env.get("LEDGER_KEY") ?? crypto.randomUUID());
  Deno.serve({ hostname: "127.0.0.1", port: 8751 }, (request) => ledger.answer(request));
}
