import assert from "node:assert/strict";
import { ENTRIES, FILE_FLAGS, type Shop } from "../journal/shop.ts";
import { until } from "../support/touba.ts";
import type { Restate } from "./restate.ts";

let nextPort = 10_000;

export function freshPort() {
  return nextPort++;
}

/** A `touba worker` process that serves the shop, and can be started again on the same port. */
export class Worker {
  readonly port = freshPort();
  /** All that it has printed, in every life. */
  output = "";
  #child: Deno.ChildProcess | undefined;
  #ended: Promise<number> = Promise.resolve(0);

  constructor(private readonly shop: Shop, private readonly flags: string[]) {}

  /** Starts a worker that checks the server's identity, and makes it the server's newest deployment. */
  static async deploy(restate: Restate, shop: Shop, flags: string[] = []) {
    const worker = await new Worker(shop, ["--identity-key", restate.publicKey, ...flags]).start();
    const { status, body } = await restate.register(worker.port);
    assert.equal(status, 201, JSON.stringify(body));
    return worker;
  }

  async start() {
    const before = this.output.length;
    const args = ["worker", ...FILE_FLAGS, "--port", `${this.port}`, "--expose", ...ENTRIES, ...this.flags];
    const child = this.#child = this.shop.start(args);
    const printed = [child.stdout, child.stderr].map(async (stream) => {
      for await (const text of stream.pipeThrough(new TextDecoderStream())) this.output += text;
    });
    this.#ended = Promise.all([child.status.finally(() => this.#child = undefined), ...printed]).then(([{ code }]) =>
      code
    );
    await until(() => {
      assert.ok(this.#child, `the worker has ended: ${this.output}`);
      return this.output.includes("serving ", before);
    }, "the worker was listening");
    return this;
  }

  /** Whether the handler process that made `call` is one of this worker's. */
  made(call: { pid: number }) {
    return Deno.readTextFileSync(`/proc/${call.pid}/status`).includes(`\nPPid:\t${this.#child?.pid}\n`);
  }

  signal(signal: Deno.Signal) {
    this.#child?.kill(signal);
  }

  /** Gives its exit status. */
  stop(signal: Deno.Signal = "SIGKILL") {
    this.signal(signal);
    return this.#ended;
  }

  async [Symbol.asyncDispose]() {
    await this.stop();
  }
}
