/** Remembers an approval, for a conversation or always, and forgets it again. */

import { collect } from "../core/authority/grants/preflight.ts";
import { describeRememberable, type RememberScope } from "../core/authority/rules/remembering.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { Actor } from "../core/runtime/audit_events.ts";
import type { PendingApproval } from "../core/runtime/questions.ts";
import { timestamp } from "../core/runtime/time.ts";
import { absolutePath } from "../platform/files/absolute_path.ts";
import { readText } from "../platform/files/read_text.ts";
import { rewriteFile } from "../platform/files/write_file.ts";
import { digestOf } from "../platform/journal/digest_of.ts";
import type { RememberedAnswer } from "../platform/journal/remembered_answers.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import type { RunStore } from "../platform/journal/run_store.ts";
import { withoutRemembered, withRemembered } from "../platform/project/edit_remembered.ts";
import type { OpenHost } from "./open_host.ts";
import type { RunRecords } from "./run_records.ts";

export type { RememberedAnswer };

/** Call this inside a transaction. It throws, so that nothing is recorded, if the approval does not allow `scope`. */
export function remember(
  host: OpenHost,
  store: RunStore,
  run: StoredRun,
  { remember: offer, policy }: PendingApproval,
  { scope, by, via }: Actor & { scope: RememberScope },
): void {
  if (!offer?.scopes.includes(scope) || (scope === "always" && host.lock)) {
    throw new ToubaError("AnswerNotRememberable", `this approval cannot be remembered for "${scope}"`, {
      help: offer?.scopes.length ? `approve it once, or remember it for "${offer.scopes[0]}"` : "approve it once",
    });
  }
  const time = timestamp();
  const path = scope === "always" ? absolutePath(host.bound!.manifest.file) : undefined;
  const conversation = path ? undefined : run.spec!.conversation;
  const holder = conversation?.startsWith("header:") === false ? run.served_by : null;
  const { service, initiator } = run;
  const kept = { service, initiator, conversation: conversation ?? null, holder, manifest: path ?? null };
  store.remembered.add({ ...kept, scope, answer: { ...offer, policy }, by: by ?? null, at: time });
  const event = { time, kind: "approval_remembered", scope, changes: [describeRememberable(offer)], by, via } as const;
  if (!path) return store.audit.add(event, run);
  const before = readText(path);
  const after = withRemembered(before, path, offer);
  store.audit.add({ ...event, subject: path, previous_digest: digestOf(before), digest: digestOf(after) }, run);
  // The journal's lock is held, so two answers at once cannot lose each other's edit.
  rewriteFile(path, after);
}

/** The answers that still hold, newest first. */
export function rememberedAnswers({ store, scope }: RunRecords): RememberedAnswer[] {
  const texts = new Map<string, string | undefined>();
  return store.remembered.list(scope?.service).filter(({ manifest, holder, answer }) => {
    if (manifest === null) return holder === null || store.isAlive(holder);
    const text = texts.getOrInsertComputed(manifest, () => collect([], () => readText(manifest)));
    return text !== undefined && withoutRemembered(text, manifest, answer) !== text;
  });
}

/** Forgetting an answer that is already gone does nothing. */
export async function forgetAnswer({ store, scope }: RunRecords, id: number, actor: Actor): Promise<void> {
  await store.database.transaction("machine", () => {
    const found = store.remembered.list(scope?.service).find((each) => each.id === id);
    if (!found) return;
    const { manifest, answer } = found;
    store.remembered.remove(id);
    const event = { kind: "approval_forgotten", scope: found.scope, changes: [describeRememberable(answer)] } as const;
    store.audit.add({ time: timestamp(), ...event, subject: manifest ?? undefined, ...actor }, {
      ...found,
      id: undefined,
    });
    if (manifest !== null) rewriteFile(manifest, withoutRemembered(readText(manifest), manifest, answer));
  });
}
