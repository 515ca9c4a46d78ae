import { join, type Label } from "../authority/trust/labels.ts";
import { checkInputsExist, inputsLabel } from "../authority/trust/untrusted_data.ts";
import { UNTRUSTED_INPUTS_KEY } from "./journal_keys.ts";
import type { Journal } from "./ports/journal.ts";
import type { Run } from "./run.ts";

/** The label of a run's inputs. What the manifest says of them is journaled, so that an edit does not relabel them. */
export async function entryLabel({ host, spec }: Run, journal: Journal): Promise<Label> {
  const manifest = host.bound?.manifest;
  // A run that is under way may be on an older program, which lacks an input that the manifest names today.
  if (manifest && journal.earlierKeys.length === 0) checkInputsExist(host.program, manifest);
  const named = manifest && inputsLabel(manifest, Object.keys(spec.inputs));
  if (!named && !journal.isRecorded(UNTRUSTED_INPUTS_KEY)) return spec.label;
  return join(spec.label, await journal.once(UNTRUSTED_INPUTS_KEY, () => named, "batched"));
}
