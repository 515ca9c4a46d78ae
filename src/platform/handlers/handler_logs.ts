import { nameOf } from "../../core/air/refs.ts";
import type { LeakGuard } from "../../core/authority/leaks/leak_guard.ts";
import { PartialSecrets } from "../../core/authority/leaks/scan/partial_secrets.ts";
import type { Binding } from "../../core/authority/manifest/manifest.ts";
import { printable } from "../../core/errors/printable.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { writeStderr } from "../files/write_stderr.ts";

const MAX_LINE_LENGTH = 2000;
const MAX_CALL_LENGTH = 64 * 1024;

/** Which bindings `--handler-logs` covers. Throws where it may not be used at all. */
export function loggedBindings(rules: { requiresLock: boolean; isHardened: boolean }): (binding: Binding) => boolean {
  if (rules.isHardened) {
    throw new ToubaError("InvalidRunOptions", "a hardened profile does not show its handlers' logs", {
      help: "leave out --handler-logs, or find the fault under a profile that is not hardened",
    });
  }
  if (!rules.requiresLock) return () => true;
  writeStderr('note: under a required lock, --handler-logs covers only bindings with "logs": true\n');
  return ({ logs }) => logs;
}

/** The text of a stream that has not been shown yet. */
interface Pending {
  decoder: TextDecoder;
  text: string;
  /** The start of this line was dropped, so its end could be the end of a secret. */
  isCut: boolean;
}

/** One process's output on its way to the operator's stderr: masked, bounded, and marked on each line. */
export class ProcessLog {
  readonly #guard: Pick<LeakGuard, "redact">;
  readonly #streams = new Map<string, Pending>();
  #secrets: Set<string>;
  #partial: PartialSecrets;
  #mark: string;
  #room = MAX_CALL_LENGTH;

  /** `secrets` are all that the process holds. */
  constructor(toolRef: string, guard: Pick<LeakGuard, "redact">, secrets: string[]) {
    this.#guard = guard;
    this.#secrets = new Set(secrets);
    this.#partial = new PartialSecrets(secrets);
    this.#mark = `[${nameOf(toolRef)} starting]`;
  }

  /** Notes the secrets that the process is given after its start. */
  watchFor(secrets: string[]): void {
    if (secrets.every((secret) => this.#secrets.has(secret))) return;
    this.#secrets = this.#secrets.union(new Set(secrets));
    this.#partial = new PartialSecrets([...this.#secrets]);
  }

  /** Labels the output that follows with this call, and resets the size limit. */
  attribute(toolRef: string, runId: string): void {
    this.#mark = printable(`[${nameOf(toolRef)} ${runId}]`);
    this.#room = MAX_CALL_LENGTH;
  }

  write(stream: "stdout" | "stderr", output: string | Uint8Array): void {
    const pending = this.#streams.get(stream) ?? { decoder: new TextDecoder(), text: "", isCut: false };
    this.#streams.set(stream, pending);
    pending.text += typeof output === "string" ? output : pending.decoder.decode(output, { stream: true });
    // A secret may span lines, and it is masked only when it is seen whole.
    this.#show(pending, pending.text.lastIndexOf("\n", this.#partial.settledLength(pending.text) - 1) + 1);
    if (pending.text.length <= MAX_CALL_LENGTH) return;
    this.#show(pending, this.#partial.settledLength(pending.text));
    pending.isCut = true;
  }

  /** Shows the rest, once the process has ended. */
  flush(): void {
    for (const pending of this.#streams.values()) this.#show(pending, pending.text.length);
  }

  #show(pending: Pending, length: number): void {
    if (length === 0) return;
    const text = pending.text.slice(0, length);
    const skipped = pending.isCut ? 1 : 0;
    pending.text = pending.text.slice(length);
    pending.isCut = false;
    if (this.#room <= 0) return;
    let shown = "";
    for (const line of this.#guard.redact(text).split(/\r?\n/).slice(skipped).filter((line) => line.trim() !== "")) {
      const cut = line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
      if (shown.length < this.#room) shown += `${this.#mark} ${printable(cut)}\n`;
    }
    this.#room -= shown.length;
    writeStderr(this.#room > 0 ? shown : `${shown}${this.#mark} … the rest of this call's output is dropped\n`);
  }
}
