import { serializeAir } from "../core/air/serialize.ts";
import { sha256 } from "../core/digest.ts";
import type { RunSummary } from "../platform/journal/run_rows.ts";
import { loadProgram } from "../platform/project/load_program.ts";
import { readProject } from "../platform/project/project_file.ts";
import { resolveRunPlan } from "../platform/project/run_plan.ts";
import type { RunRecords } from "./run_records.ts";
import { restoreSetup, type Setup } from "./setup.ts";

/** Tells which of a journal's runs use a program that has since changed on disk. Each program is read once. */
export class OlderPrograms {
  readonly #digests = new Map<string, Promise<string | undefined>>();

  constructor(private readonly records: RunRecords) {}

  async isOnOne(run: RunSummary): Promise<boolean> {
    const { air_digest } = run;
    const setup = this.records.store.setupText(run);
    if (!this.#digests.has(setup)) {
      const today = async (): Promise<string | undefined> =>
        await programDigestOf(restoreSetup(JSON.parse(setup), this.records.path));
      // A file that is gone, or no longer compiles, is not the program that a run started with.
      this.#digests.set(setup, today().catch(() => ""));
    }
    return (await this.#digests.get(setup) ?? air_digest) !== air_digest;
  }
}

/** `undefined` for a program that was never a file. */
async function programDigestOf(setup: Setup): Promise<string | undefined> {
  // A project's plan is not resolved, because that would rebuild its files.
  const planned = setup.runPlan === undefined ? undefined : (await resolveRunPlan(setup)).program;
  const file = setup.project === undefined ? planned ?? setup.program : readProject(setup.project).source;
  return file === undefined ? undefined : await sha256(serializeAir((await loadProgram(file)).air));
}
