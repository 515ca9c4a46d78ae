import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { SecretsView } from "../../../core/runtime/ports/secrets.ts";
import { REACH_HOST } from "../../../host/host_question.ts";
import type { IdentitiesDocument } from "../../../host/identities.ts";
import type { Log } from "../../../host/log.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import type { Identity } from "../../../host/rights.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { isSignedOn, signedOnIdentity } from "../../../host/signed_on.ts";
import { isWithdrawn } from "../credentials.ts";
import type { SignIns } from "./sign_ins.ts";

type Lookup = (credential: string) => Identity | undefined;

/** A token can expire without any file changing, so the tokens in use are checked this often. */
const PERIOD_MS = 1000;
const PAGE = 500;

/** Cleans up after people who have been removed, by ending their MCP sessions, processes and waiting calls. */
export class Leavers implements Disposable {
  readonly #timer = setInterval(() => this.dismiss(), PERIOD_MS);
  #document: IdentitiesDocument | undefined;

  constructor(
    private readonly host: OpenHost,
    private readonly runs: Scheduler,
    private readonly signIns: SignIns,
    private readonly options: { log: Log; reidentify(lookUp: Lookup): void },
  ) {}

  /** Never rejects. */
  async dismiss(): Promise<void> {
    const { host, signIns: { seen }, options } = this;
    try {
      const [{ document }, view] = [host.identities!, host.secrets.current()];
      const lookUp: Lookup = (credential) => stillThere(credential, document, view);
      const gone = [...seen].filter(([credential, name]) => lookUp(credential)?.subject_ref !== name);
      if (gone.length === 0 && document === this.#document) return;
      this.#document = document;
      for (const [credential] of gone) seen.delete(credential);
      options.reidentify(lookUp);
      const names = new Set(gone.map(([, name]) => name)).difference(new Set(seen.values()));
      await Promise.all([...[...names].map((name) => host.handlers?.endFor(name)), this.#cancelWaitingCalls(lookUp)]);
    } catch (thrown) {
      // An unreadable secrets profile already fails every call with its own error, so it is not logged again here.
      if (asToubaError(thrown).code !== "InvalidSecretsFile") options.log(asToubaError(thrown), "leavers");
    }
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  /**
   * Only direct tool calls and questions about hosts are cancelled. A workflow is left to an operator, and the gate
   * refuses its calls meanwhile.
   */
  async #cancelWaitingCalls(lookUp: Lookup): Promise<void> {
    const { runs } = this;
    const pageAfter = (after?: number): OpenQuestion[] =>
      runs.records.questions({ kinds: ["approval"], after, limit: PAGE, withoutValues: true });
    for (let page = pageAfter(); page.length > 0; page = pageAfter(page.at(-1)!.seq)) {
      for (const { run_id, initiator } of page.filter(isOfDirectCall)) {
        const credential = runs.records.get(run_id).spec?.credential;
        if (credential !== undefined && lookUp(credential)?.subject_ref !== initiator) await runs.cancel(run_id);
      }
    }
  }
}

function isOfDirectCall({ entry_ref }: OpenQuestion): boolean {
  return entry_ref.startsWith("tool:") || entry_ref === REACH_HOST.ref;
}

/** A token that is temporarily unset, as during a rotation, is refused, but its holder does not count as removed. */
function stillThere(credential: string, document: IdentitiesDocument, view: SecretsView): Identity | undefined {
  if (isSignedOn(credential)) return signedOnIdentity(document.oidc, credential);
  try {
    view.resolve(credential, Date.now());
  } catch (thrown) {
    if (isWithdrawn(thrown)) return undefined;
  }
  return document.value.get(credential);
}
