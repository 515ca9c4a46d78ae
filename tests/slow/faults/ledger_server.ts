import { remoteServer } from "../../gateway/remote.ts";
import { gatewayFolder, openTool } from "../../mcp/gateway.ts";

const KEYED = { effect_contract: { kind: "external_write", retry_mode: "idempotency_key" } };

/** Only `upsert` may be sent again, and only `pay` needs a person. */
export const TOOLS = { post: {}, upsert: KEYED, pay: { approval_policy: {} } };

/** An MCP server on loopback that is the test's independent record. A write takes effect as it arrives. */
export class LedgerServer {
  /** Each write answers with its receipt, which no other has. */
  readonly #writes: { job: string; key: string | undefined; receipt: string }[] = [];
  readonly #remote = remoteServer({ accepts: () => true });
  #gate = Promise.withResolvers<void>();

  constructor() {
    this.release();
    this.#remote.intercept = (message) => {
      const reply = (result) => Response.json({ jsonrpc: "2.0", id: message.id, result });
      if (message?.method === "tools/list") return reply({ tools: Object.keys(TOOLS).map((name) => openTool(name)) });
      if (message?.method !== "tools/call") return undefined;
      const text = this.#write(message.params);
      return this.#gate.promise.then(() => reply({ content: [{ type: "text", text }] }));
    };
  }

  /** A folder whose manifest offers this server, pinned. */
  async project() {
    const ledger = { handler: { kind: "mcp", url: this.#remote.url }, grants: ["network"], tools: TOOLS };
    const folder = gatewayFolder({ ledger }, {});
    await folder.mustPin();
    return folder;
  }

  receiptsOf(job: string): string[] {
    return this.#writes.filter((each) => each.job === job).map(({ receipt }) => receipt);
  }

  /** No write is answered until `release`. */
  hold(): void {
    this.#gate = Promise.withResolvers();
  }

  release(): void {
    this.#gate.resolve();
  }

  #write({ name, arguments: { job }, _meta }): string {
    const key = name === "upsert" ? _meta["touba/effect_id"] : undefined;
    const earlier = key && this.#writes.find((each) => each.key === key);
    if (earlier) return earlier.receipt;
    const receipt = `receipt ${this.#writes.length}`;
    this.#writes.push({ job, key, receipt });
    return receipt;
  }

  [Symbol.asyncDispose]() {
    this.release();
    return this.#remote[Symbol.asyncDispose]();
  }
}
