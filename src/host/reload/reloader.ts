import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { printableLine } from "../../core/errors/printable.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { formatPath } from "../../core/json/path.ts";
import type { Actor, AuditEvent } from "../../core/runtime/audit_events.ts";
import { timestamp } from "../../core/runtime/time.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import type { RunStore } from "../../platform/journal/run_store.ts";
import type { IdentitiesDocument } from "../identities.ts";
import type { OpenHost } from "../open_host.ts";
import type { FileWatch } from "./file_watch.ts";
import type { Prepare, Proposal } from "./proposal.ts";
import { proposeIdentities } from "./propose_identities.ts";
import { proposeManifest } from "./propose_manifest.ts";

/** How often the files are polled, for runs under way and idle clients. Each new request also checks them. */
const PERIOD_MS = 250;
const MAX_CHANGES_TOLD = 100;

export interface ReloadOptions {
  /** The journal in which changes are logged, and in which an operator accepts them. */
  store?: RunStore;
  /** Whether SIGHUP calls `accept`. */
  takesSignal?: boolean;
  note(line: string): void;
  report(diagnostics: Diagnostic[]): void;
  onManifest?: Prepare<OpenHost>;
  onIdentities?: Prepare<IdentitiesDocument>;
}

interface Followed {
  files: FileWatch;
  propose(): Proposal | Promise<Proposal>;
  /** The last report about this file, so that it is not repeated unless an operator asks. */
  told?: string;
  /** A change that waits for an operator. */
  held?: Pick<Proposal, "digest" | "edit">;
  /** When the file was last applied. An operator's acceptance counts only if it came later. */
  appliedAt: string;
}

/**
 * Applies changes to the manifest, the pins or the identities in a running process. A change that only narrows applies
 * at once. One that widens waits for an operator, since someone who can edit a file is not necessarily an operator.
 */
export class Reloader {
  readonly #followed: Followed[] = [];
  #reloading: Promise<void> | undefined;

  constructor(host: OpenHost, private readonly options: ReloadOptions) {
    const { onManifest = () => () => {}, onIdentities = () => () => {} } = options;
    const { identities, policyFiles } = host;
    if (policyFiles) this.#follow(policyFiles, () => proposeManifest(host, onManifest));
    if (identities) this.#follow(identities.watch, () => proposeIdentities(identities, onIdentities));
  }

  /** Applies any changes. Returns `undefined` if there are none, and never rejects. */
  refresh(): Promise<void> | undefined {
    if (this.#reloading) return this.#reloading.then(() => this.refresh());
    const changed = this.#followed.filter((each) => each.files.hasChanged() || this.#isAccepted(each, each.held));
    return changed.length === 0 ? undefined : this.#reload(changed);
  }

  /** Applies the files as they are, whatever they widen. */
  async accept(actor: Actor): Promise<void> {
    while (this.#reloading) await this.#reloading;
    await this.#reload(this.#followed, actor);
  }

  /** Polls for changes until it is disposed of. */
  watch(): Disposable {
    const timer = setInterval(() => this.refresh(), PERIOD_MS);
    return { [Symbol.dispose]: () => clearInterval(timer) };
  }

  #follow(files: FileWatch, propose: Followed["propose"]): void {
    if (files.canBeReread) this.#followed.push({ files, propose, appliedAt: timestamp() });
  }

  #reload(changed: Followed[], acceptedBy?: Actor): Promise<void> {
    const reloadEach = async (): Promise<void> => {
      for (const each of changed) await this.#reloadOne(each, acceptedBy);
    };
    return this.#reloading = reloadEach().finally(() => this.#reloading = undefined);
  }

  async #reloadOne(followed: Followed, acceptedBy: Actor | undefined): Promise<void> {
    const { path } = followed.files;
    const wasTroubled = followed.told !== undefined;
    followed.held = undefined;
    try {
      const { digest: ofContent, edit, changes: all, apply, narrow } = await followed.propose();
      // The same text in another folder names other files, and is another change.
      const digest = digestOf(path, ofContent);
      const changes = all.slice(0, MAX_CHANGES_TOLD).map(({ direction, path, text }) =>
        `${direction}: ${formatPath(path)} ${text}`
      );
      if (
        all.some(({ direction }) => direction === "wider") && !acceptedBy &&
        !this.#isAccepted(followed, { digest, edit })
      ) {
        narrow?.();
        followed.held = { digest, edit };
        const { store, takesSignal } = this.options;
        const ways = [takesSignal && "send SIGHUP", store && "accept it in the console", "start Touba again"];
        const line = `${path} now allows more, so that waits for an operator: ${ways.filter(Boolean).join(", or ")}`;
        return await this.#tell(followed, line, { kind: "policy_held", digest, changes });
      }
      apply();
      followed.appliedAt = timestamp();
      if (all.length > 0 || wasTroubled) {
        await this.#tell(followed, `${path} is in force as it is now`, {
          kind: "policy_applied",
          digest,
          changes,
          ...acceptedBy,
        });
      }
      followed.told = undefined;
    } catch (thrown) {
      const { code, message, diagnostics } = asToubaError(thrown);
      const line = `${path} has changed, and what was in force stays so`;
      await this.#tell(followed, line, { kind: "policy_refused", code, ...acceptedBy }, { message, diagnostics });
    }
  }

  /** An answer that a person had remembered `always` is an operator's word too, for that one edit. */
  #isAccepted({ appliedAt, files }: Followed, change: Followed["held"]): boolean {
    const audit = this.options.store?.audit;
    if (!change || !audit) return false;
    try {
      const { digest, edit } = change;
      return audit.isAccepted(digest, appliedAt) ||
        (edit !== undefined && audit.isRememberedEdit(files.path, edit, appliedAt));
    } catch {
      // An unreadable journal accepts nothing. The next code to use it will report the error.
      return false;
    }
  }

  async #tell(
    followed: Followed,
    line: string,
    event: Omit<AuditEvent, "time">,
    fault?: Pick<ToubaError, "message" | "diagnostics">,
  ): Promise<void> {
    const { store, note, report } = this.options;
    const told = `${event.kind} ${event.digest ?? fault?.message}`;
    if (followed.told === told && !event.via) return;
    followed.told = told;
    for (const each of [line, ...event.changes ?? []]) note(printableLine(each));
    if (fault) report(fault.diagnostics);
    await store?.database.transaction("process", () => {
      store.audit.add({ time: timestamp(), ...event, subject: followed.files.path, process: store.ownerId });
    }).catch((thrown) => report(asToubaError(thrown).diagnostics));
  }
}
