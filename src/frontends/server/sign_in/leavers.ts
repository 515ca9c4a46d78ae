import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { currentCaller, type IdentitiesDocument, identityOf } from "../../../host/identities.ts";
import type { Log } from "../../../host/log.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import type { Identity } from "../../../host/rights.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import type { SignIns } from "./sign_ins.ts";

/** A token that expires changes no file, so those in use are looked at this often. */
const PERIOD_MS = 1000;
const PAGE = 500;

/** Ends what is left of people who may no longer call: their MCP sessions, their processes and their waiting calls. */
export class Leavers implements Disposable {
  readonly #timer = setInterval(() => this.dismiss(), PERIOD_MS);
  #document: IdentitiesDocument | undefined;

  constructor(
    private readonly host: OpenHost,
    private readonly runs: Scheduler,
    private readonly signIns: SignIns,
    private readonly options: { log: Log; reidentify(identityOf: (credential: string) => Identity | undefined): void },
  ) {}

  /** Never rejects. */
  async dismiss(): Promise<void> {
    const { host, signIns: { seen }, options } = this;
    try {
      const { document } = host.identities!;
      const view = host.secrets.current();
      const standing = (credential: string): Identity | undefined =>
        identityOf(credential, { current: () => view }, document);
      const gone = [...seen].filter(([credential, name]) => standing(credential)?.subject_ref !== name);
      if (gone.length === 0 && document === this.#document) return;
      this.#document = document;
      for (const [credential] of gone) seen.delete(credential);
      options.reidentify(standing);
      const names = new Set(gone.map(([, name]) => name)).difference(new Set(seen.values()));
      await Promise.all([...[...names].map((name) => host.handlers?.endFor(name)), this.#cancelWaitingCalls()]);
    } catch (thrown) {
      // A profile that cannot be read refuses every call meanwhile, and each of those says why.
      if (asToubaError(thrown).code !== "InvalidSecretsFile") options.log(asToubaError(thrown), "leavers");
    }
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  /** A workflow is left to an operator, who may want it to go on. The gate refuses its calls until then. */
  async #cancelWaitingCalls(): Promise<void> {
    const { host: { secrets, identities }, runs } = this;
    const pageAfter = (after?: number): OpenQuestion[] =>
      runs.records.questions({ kinds: ["approval"], after, limit: PAGE });
    for (let page = pageAfter(); page.length > 0; page = pageAfter(page.at(-1)!.seq)) {
      for (const { run_id } of page.filter(({ entry_ref }) => entry_ref.startsWith("tool:"))) {
        const { spec } = runs.records.get(run_id);
        if (spec && !currentCaller(spec, secrets, identities)) await runs.cancel(run_id);
      }
    }
  }
}
