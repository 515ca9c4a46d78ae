const ORDERS = [
  { id: "A-1042", item: "Teapot", paid_cents: 3400, account: "ACC-2210" },
  { id: "A-1043", item: "Piano", paid_cents: 480000, account: "ACC-5874" },
  { id: "A-0977", item: "Lamp", paid_cents: 5900, account: "ACC-3096" },
];

/** The books of this order's year are closed, so its refund can be paid and cannot be booked. */
const IN_CLOSED_PERIOD = "A-0977";

interface Refund {
  payment_id: string;
  order_id: string;
  account: string;
  cents: number;
  state: "paid" | "booked" | "reversed";
}

/** A made-up shop's ledger. A refund that is sent again under the same `Idempotency-Key` is paid only once. */
export class Ledger {
  readonly refunds = new Map<string, Refund>();

  constructor(private readonly key: string) {}

  async answer(request: Request): Promise<Response> {
    if (request.headers.get("authorization") !== `Bearer ${this.key}`) return new Response(null, { status: 401 });
    const [, collection, id, action] = new URL(request.url).pathname.split("/");
    if (collection === "payments") return this.#settle(id, action);
    const order = ORDERS.find((each) => each.id === id);
    if (!order) return new Response(null, { status: 404 });
    if (action !== "refunds") return Response.json(order);

    const { account, cents } = await request.json();
    const idempotencyKey = request.headers.get("idempotency-key") ?? crypto.randomUUID();
    if (!this.refunds.has(idempotencyKey)) {
      const earlier = [...this.refunds.values()].filter((each) => each.order_id === id && each.state !== "reversed");
      const refunded = earlier.reduce((total, refund) => total + refund.cents, cents);
      if (refunded > order.paid_cents) return new Response(null, { status: 409 });
      const payment_id = `pay_${this.refunds.size + 1}`;
      this.refunds.set(idempotencyKey, { payment_id, order_id: order.id, account, cents, state: "paid" });
    }
    return Response.json(this.refunds.get(idempotencyKey));
  }

  #settle(paymentId: string | undefined, action: string | undefined): Response {
    const refund = this.refunds.values().find((each) => each.payment_id === paymentId);
    if (!refund) return new Response(null, { status: 404 });
    if (action === "booking" && refund.order_id === IN_CLOSED_PERIOD) return new Response(null, { status: 422 });
    refund.state = action === "booking" ? "booked" : "reversed";
    return Response.json(refund);
  }
}

if (import.meta.main) {
  const ledger = new Ledger(Deno.env.get("LEDGER_KEY") ?? crypto.randomUUID());
  Deno.serve({ hostname: "127.0.0.1", port: 8751 }, (request) => ledger.answer(request));
}
