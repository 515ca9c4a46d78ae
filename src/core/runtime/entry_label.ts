import { join, type Label } from "../authority/trust/labels.ts";
import { checkInputsExist, inputsLabel } from "../authority/trust/untrusted_data.ts";
import { UNTRUSTED_INPUTS_KEY } from "./journal_keys.ts";
import type { Journal } from "./ports/journal.ts";
import type { Run } from "./run.ts";

/** The label of a run's inputs. The manifest's part is journaled, so that editing the manifest does not change it. */
export async function entryLabel({ host, spec }: Run, journal: Journal): Promise<Label> {
  const manifest = host.bound?.manifest;
  // Only a new run is checked. A resumed one may use an older program, without an input that the manifest now names.
  if (manifest && journal.earlierKeys.length === 0) checkInputsExist(host.program, manifest);
  const named = manifest && inputsLabel(manifest, Object.keys(spec.inputs));
  if (!named && !journal.isRecorded(UNTRUSTED_INPUTS_KEY)) return spec.label;
  return join(spec.label, await journal.once(UNTRUSTED_INPUTS_KEY, () => named, "batched"));
}
