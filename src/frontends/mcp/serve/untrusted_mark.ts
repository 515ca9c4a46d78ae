import type { Callable } from "../../../core/air/model.ts";
import { type Source, sourcesOf, untrusted } from "../../../core/authority/trust/labels.ts";
import { resultLabel } from "../../../core/authority/trust/untrusted_data.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { RunService } from "../../../host/run_service.ts";
import type { RunRequest } from "../../../host/run_spec.ts";
import { Marks } from "../../../platform/journal/marks.ts";
import type { Identity } from "./session.ts";

/**
 * Whether an identity's model has read untrusted data, in which case it may have chosen any argument. Each `before…`
 * gives what to await, if anything, before the words that it names reach the client.
 */
export class UntrustedMark {
  readonly #marks: Marks | undefined;
  /** With `startsSet`, the identities that this process has marked. Once a person clears one, it stays clear. */
  readonly #started = new Map<string, Promise<void>>();

  constructor(private readonly service: RunService, private readonly startsSet: boolean) {
    const { bound, state } = service.host;
    const isOn = bound?.manifest.value.untrusted_data !== undefined;
    if (startsSet && !isOn) {
      throw new ToubaError("InvalidRunOptions", "--start-untrusted needs a manifest with untrusted_data", {
        help: 'add "untrusted_data": { "action": "ask" } to the manifest',
      });
    }
    if (isOn && state === undefined) {
      throw new ToubaError(
        "InvalidRunOptions",
        "untrusted_data keeps its mark on a client in the journal, and there is none",
        {
          help: "leave out --state none",
        },
      );
    }
    this.#marks = isOn ? new Marks(service.store.database) : undefined;
  }

  beforeFirstCall(identity: Identity): Promise<void> | undefined {
    if (!this.startsSet) return undefined;
    const name = nameOf(identity);
    if (!this.#started.has(name)) {
      const marking = this.#marks!.set(name, { kind: "client", ref: name });
      this.#started.set(name, marking.catch((thrown) => (this.#started.delete(name), Promise.reject(thrown))));
    }
    return this.#started.get(name);
  }

  labelsOf(identity: Identity): Pick<RunRequest, "label" | "steered_by"> | undefined {
    const mark = this.#marks?.get(nameOf(identity));
    return mark && { label: untrusted(mark.source), steered_by: untrusted(mark.source) };
  }

  beforeResult(identity: Identity, { untrusted: [source] = [] }: RunReport): Promise<void> | undefined {
    return source && this.#set(identity, source);
  }

  /** For a server's progress, logs and questions, which are as trusted as the result of the tool that they go with. */
  beforeWordsOf(
    identity: Identity,
    server: string | undefined,
    entry: Callable | undefined,
  ): Promise<void> | undefined {
    if (!this.#marks) return undefined;
    const { bindings, servers } = this.service.host.bound!.manifest.value;
    if (entry?.kind === "tool") {
      const [source] = sourcesOf(resultLabel(entry, bindings.get(entry.ref), undefined));
      return source && this.#set(identity, source);
    }
    return servers.get(server!)?.trust?.result === "trusted"
      ? undefined
      : this.#set(identity, { kind: "tool", ref: server! });
  }

  #set(identity: Identity, source: Source): Promise<void> | undefined {
    return this.#marks && !this.#marks.get(nameOf(identity)) ? this.#marks.set(nameOf(identity), source) : undefined;
  }
}

function nameOf({ subject_ref = "" }: Identity): string {
  return subject_ref;
}
