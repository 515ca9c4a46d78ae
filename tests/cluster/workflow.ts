import assert from "node:assert/strict";
import type { RunResult } from "../../src/core/runtime/result.ts";
import type { DrivenRun, Given, Verb } from "../journal/journal_suite.ts";
import { until } from "../support/touba.ts";
import type { Restate } from "./restate.ts";
import type { Worker } from "./worker.ts";

/** A run as an application sees it, through Restate's own HTTP API. */
export class Workflow implements DrivenRun {
  private constructor(
    private readonly restate: Restate,
    readonly path: string,
    readonly invocation: string,
    private readonly worker?: Worker,
  ) {}

  static async start(restate: Restate, entry: string, request: unknown, worker?: Worker) {
    const path = `${entry}/${crypto.randomUUID()}`;
    const { status, body } = await restate.post(`${path}/run/send`, request);
    assert.equal(status, 202, JSON.stringify(body));
    return new Workflow(restate, path, body.invocationId, worker);
  }

  async result(): Promise<RunResult> {
    const { status, body } = await this.restate.get(`restate/workflow/${this.path}/attach`);
    assert.equal(status, 200, JSON.stringify(body));
    return body;
  }

  /** Its result, what it waits for, or nothing while it is running. */
  async standing() {
    if ((await this.restate.get(`restate/workflow/${this.path}/output`)).status !== 470) return await this.result();
    const { body } = await this.restate.post(`${this.path}/pending`);
    return body.phase ? body : undefined;
  }

  async settled() {
    let standing!: RunResult;
    await until(async () => standing = await this.standing(), "the run had ended or was waiting");
    return standing;
  }

  async give(verb: Verb, given: Given = {}) {
    const { status, body } = await this.restate.post(`${this.path}/${verb}`, given);
    return status === 200 ? await this.settled() : { reason: body.message.split(":")[0] } as RunResult;
  }

  async crash(meanwhile?: () => unknown) {
    await this.worker!.stop();
    await meanwhile?.();
    await this.worker!.start();
  }

  cancel() {
    return this.restate.cancel(this.invocation);
  }

  /** Its row in Restate's table of invocations. */
  async row() {
    const columns = "status, last_failure, retry_count, journal_size";
    return (await this.restate.query(`SELECT ${columns} FROM sys_invocation WHERE id = '${this.invocation}'`))[0];
  }
}
