/** A refund desk with a program, an MCP server and several people, which has one of everything that the console shows. */
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { FILES, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { RunningServer } from "../server/running_server.ts";

const PEOPLE = {
  finance: { roles: ["finance"], may: ["decide"] },
  treasury: { roles: ["finance"], may: ["start", "read", "decide"] },
  support: { roles: ["support"], may: ["read_all", "read_values", "decide"] },
  auditor: { may: ["read_all"] },
  operations: { roles: ["finance"], may: ["read_all", "read_values", "decide", "operate"] },
  storefront: { may: ["start", "read"] },
  assistant: { may: ["start"] },
  unlisted: {},
  awa: { roles: ["finance"], may: ["start", "decide_own"] },
  modou: { may: ["start", "decide_own"] },
  oncall: { may: ["operate"] },
};

export const tokenOf = (name: string) => `tb_${name}_token_4Rk8Vn`;
export const ENV = Object.fromEntries(Object.keys(PEOPLE).map((name) => [name.toUpperCase(), tokenOf(name)]));

const PROGRAM = `module desk

type Order
    id is Text
    item is Text
    paid_cents is Int

tool FindOrder
    takes order_id as Text
    gives Order
    requires filesystem_read

tool PayRefund
    takes order_id as Text, cents as Int, reason as Text
    gives Text
    requires filesystem_write, human_approval
    human.approve
        with role as "finance"
        with distinct_from as "initiator"
        with timeout_ms as 14400000

strategy HandleRefund
    takes order_id as Text, cents as Int, reason as Text
    gives Text
    uses FindOrder
    uses PayRefund
    do
        FindOrder
            with order_id as order_id
            into order
        show
            with message as f"Refunding {order.item}"
        PayRefund
            with order_id as order_id
            with cents as cents
            with reason as reason
            into payment
        give payment

skill PayOne
    takes order_id as Text
    gives Text
    uses PayRefund
    do
        PayRefund
            with order_id as order_id
            with cents as 100
            with reason as "Part of a batch"
            into payment
        give payment

strategy RefundEach
    takes orders as List of Text
    uses PayOne
    do
        parallel PayOne
            each order in orders
            with order_id as order
            max_concurrency 4
            max_items 4
            into payments

strategy ArrangeReturn
    gives Text
    do
        ask
            with prompt as "Which carrier should collect order A-1077?"
            into carrier
        give carrier
`;

/** The order `LOST` is paid and never answered for, `FLAKY` cannot be found until data/up exists, `SLOW` takes
 * three seconds to pay, and `DECLINED` cannot be paid. */
const HANDLER = `import { defineTool, ToubaHandlerError } from "@touba/sdk";
const text = (name) => ({ name, type_ref: "builtin:Text" });
await defineTool(Deno.args[0] === "FindOrder" ? {
  toolRef: "tool:desk/FindOrder",
  inputSignature: [text("order_id")],
  outputType: "type:desk/Order",
  async run({ request: id }) {
    const isDown = id === "FLAKY" && !await Deno.stat("data/up").catch(() => false);
    if (isDown) throw new ToubaHandlerError("Unavailable", "the order service answered 503");
    return { id, item: "Espresso machine", paid_cents: 64900 };
  },
} : {
  toolRef: "tool:desk/PayRefund",
  inputSignature: [text("order_id"), { name: "cents", type_ref: "builtin:Int" }, text("reason")],
  outputType: "builtin:Text",
  async run({ request: { order_id } }) {
    if (order_id === "DECLINED") throw new ToubaHandlerError("Declined", "the bank said no");
    if (order_id === "SLOW") await new Promise((resolve) => setTimeout(resolve, 3000));
    Deno.writeTextFileSync("data/payments", order_id + "\\n", { append: true });
    if (order_id === "LOST") Deno.exit(1);
    return "pay_" + order_id;
  },
});`;

const binding = (tool: string, keys: object) => ({
  handler: { kind: "process", command: "deno", args: ["handlers/desk.ts", tool], keep_alive: true },
  timeout_ms: 120_000,
  ...keys,
});

export async function desk() {
  const tools = {
    read_inbox: READ,
    send_email: { trust: { targets: ["to"] } },
    delete_thread: { approval_policy: {} },
  };
  const folder = gatewayFolder({ mail: scripted("mail", { tools }) }, { mail: { tools: Object.keys(tools) } }, {
    untrusted_data: { action: "ask" },
    bindings: {
      "tool:desk/FindOrder": binding("FindOrder", {
        ...READ,
        grants: ["filesystem_read"],
        sandbox: { read_paths: ["data"] },
      }),
      "tool:desk/PayRefund": binding("PayRefund", {
        grants: ["filesystem_write", "human_approval"],
        sandbox: { write_paths: ["data"] },
      }),
    },
  });
  folder.write("desk.tb", PROGRAM);
  folder.write("handlers/desk.ts", HANDLER);
  folder.write("data/payments", "");
  await folder.mustPin();
  const handles = Object.entries(PEOPLE).map(([name, rest]) => [name.toUpperCase(), { name, ...rest }]);
  folder.write("identities.json", {
    identities_version: "touba-identities-v1",
    identities: Object.fromEntries(handles),
  });
  edit(folder, "secrets.json", ({ secrets }) => handles.forEach(([name]) => secrets[name] = { source: "env", name }));
  return folder;
}

export function serveDesk(folder, flags: string[] = [], env = {}) {
  const own = ["--identities", "identities.json", "--expose", "HandleRefund", "ArrangeReturn", "RefundEach"];
  return RunningServer.start(folder, ["desk.tb", ...FILES, ...own, ...flags], { env: { ...ENV, ...env } });
}

export const as = (name: string) => ({ token: tokenOf(name) });

/** Starts a run, and gives it once it has ended or paused. */
export async function start(server: RunningServer, entry: string, inputs = {}, by = "storefront") {
  const { status, json, text } = await server.post("/runs?wait=true", { entry, inputs }, as(by));
  assert.equal(status, 200, text);
  return json;
}

export function refund(
  server: RunningServer,
  order_id: string,
  { reason = "Arrived damaged", cents = 4900, by = "storefront" } = {},
) {
  return start(server, "HandleRefund", { order_id, cents, reason }, by);
}

export async function decide(server: RunningServer, run, decision = "approved", comment?: string) {
  const body = { id: run.pending_approvals[0].id, decision, comment };
  return (await server.post(`/runs/${run.run_id}/decisions?wait=true`, body, as("finance"))).json;
}

/** An agent's MCP client on the server's `/mcp`. */
export async function assistant(server: RunningServer, name = "assistant", onForm?) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: onForm ? { elicitation: {} } : {} });
  if (onForm) client.setRequestHandler("elicitation/create", ({ params }) => onForm(params));
  const requestInit = { headers: { authorization: `Bearer ${tokenOf(name)}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { requestInit }));
  return {
    call: (name: string, args = {}) => client.callTool({ name, arguments: args }, { timeout: 600_000 }),
    [Symbol.asyncDispose]: () => client.close(),
  };
}
