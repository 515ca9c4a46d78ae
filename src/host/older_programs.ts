import { serializeAir } from "../core/air/serialize.ts";
import { sha256 } from "../core/digest.ts";
import type { RunStore, RunSummary } from "../platform/journal/run_store.ts";
import { loadProgram } from "../platform/project/load_program.ts";
import { readProject } from "../platform/project/project_file.ts";
import { resolveRunPlan } from "../platform/project/run_plan.ts";
import { restoreSetup, type Setup } from "./setup.ts";

/** Tells which of a journal's runs are on a program that their files no longer hold. Each program is read once. */
export class OlderPrograms {
  readonly #digests = new Map<string, Promise<string | undefined>>();

  constructor(private readonly store: RunStore) {}

  async isOnOne({ id, air_digest }: RunSummary): Promise<boolean> {
    const { database } = this.store;
    const { setup } = database.get<{ setup: string }>("SELECT setup FROM runs WHERE id = ?", id) ?? { setup: "{}" };
    if (!this.#digests.has(setup)) {
      const today = async (): Promise<string | undefined> =>
        await digestOf(restoreSetup(JSON.parse(setup), database.path));
      // A file that is gone, or no longer compiles, is not the program that a run started with.
      this.#digests.set(setup, today().catch(() => ""));
    }
    return (await this.#digests.get(setup) ?? air_digest) !== air_digest;
  }
}

/** `undefined` for a program that was never a file. */
async function digestOf(setup: Setup): Promise<string | undefined> {
  // A project's plan is left alone, since to resolve it would rebuild its files.
  const planned = setup.runPlan === undefined ? undefined : (await resolveRunPlan(setup)).program;
  const file = setup.project === undefined ? planned ?? setup.program : readProject(setup.project).source;
  return file === undefined ? undefined : await sha256(serializeAir((await loadProgram(file)).air));
}
