import type { Callable } from "../core/air/model.ts";
import type { Caller } from "../core/authority/request.ts";
import { type Source, sourcesOf } from "../core/authority/trust/labels.ts";
import { resultLabel, vouchesForResult } from "../core/authority/trust/untrusted_data.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { RunReport } from "../core/runtime/result.ts";
import { Marks } from "../platform/journal/marks.ts";
import type { OpenHost } from "./open_host.ts";
import type { RunService } from "./run_service.ts";

/**
 * The key under which a caller is marked as having read untrusted data. It is the conversation, if an application or
 * `touba exec` named one, and otherwise the identity. An unnamed caller at a shell has none.
 */
export function markHolderOf({ initiator, roles, conversation }: Caller): string | undefined {
  if (conversation && !conversation.startsWith("session:")) return `${initiator ?? ""}#${conversation}`;
  return initiator ?? (roles || conversation ? "" : undefined);
}

/** How many holders `--start-untrusted` remembers. One that it has forgotten is marked again at its next call. */
export const MAX_STARTED = 10_000;

/**
 * Marks an MCP client whose model is about to read untrusted data, since that data may then choose any argument. Await
 * each `before…` method before sending the client what it names. It returns `undefined` if there is nothing to wait
 * for.
 */
export class UntrustedMark {
  /**
   * With `startsSet`, the holders that this process has marked, the least recently seen first. Once a person clears one,
   * it stays clear.
   */
  readonly #started = new Set<string>();

  constructor(private readonly service: RunService, private readonly startsSet: boolean) {}

  /** Throws if the mark could not be kept under this host's manifest. */
  check({ bound, state }: OpenHost): void {
    const isOn = bound?.manifest.value.untrusted_data !== undefined;
    if (this.startsSet && !isOn) {
      throw new ToubaError("InvalidRunOptions", "--start-untrusted needs a manifest with untrusted_data", {
        help: 'add "untrusted_data": { "action": "ask" } to the manifest',
      });
    }
    if (isOn && state === undefined) {
      const message = "untrusted_data keeps its mark on a client in the journal, and there is none";
      throw new ToubaError("InvalidRunOptions", message, { help: "leave out --state none" });
    }
  }

  beforeFirstCall(caller: Caller): Promise<void> | undefined {
    if (!this.startsSet) return undefined;
    const holder = markHolderOf(caller)!;
    // Retention may have deleted the mark of a conversation that was idle.
    if (this.#started.delete(holder) && new Marks(this.service.store.database).knows(holder)) return this.#note(holder);
    return this.#set(caller, { kind: "client", ref: holder })?.then(() => this.#note(holder)) ?? this.#note(holder);
  }

  beforeResult(caller: Caller, { untrusted: [source] = [] }: RunReport): Promise<void> | undefined {
    return source && this.#set(caller, source);
  }

  /** For a server's progress, logs and questions, which are as trusted as the result of the tool that they go with. */
  beforeWordsOf(caller: Caller, server: string | undefined, entry: Callable | undefined): Promise<void> | undefined {
    const { bindings, servers } = this.service.host.bound!.manifest.value;
    if (entry?.kind === "tool") {
      const [source] = sourcesOf(resultLabel(entry, bindings.get(entry.ref), undefined));
      return source && this.#set(caller, source);
    }
    const isTrusted = vouchesForResult(servers.get(server!)?.trust);
    return isTrusted ? undefined : this.#set(caller, { kind: "tool", ref: server! });
  }

  #note(holder: string): undefined {
    if (this.#started.add(holder).size > MAX_STARTED) this.#started.delete(this.#started.values().next().value!);
  }

  #set(caller: Caller, source: Source): Promise<void> | undefined {
    if (!this.service.host.bound?.manifest.value.untrusted_data) return undefined;
    const [marks, holder] = [new Marks(this.service.store.database), markHolderOf(caller)!];
    return marks.get(holder) ? undefined : marks.set(holder, source);
  }
}
