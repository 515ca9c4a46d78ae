import { checkWaitsFor, type GivenAnswer } from "../../host/answer.ts";
import { cancelRun } from "../../host/cancel_run.ts";
import { type OpenHost, openHost } from "../../host/open_host.ts";
import { type Claim, RunService } from "../../host/run_service.ts";
import { optionsOf } from "../../host/stored_setup.ts";
import type { RunStore, RunSummary } from "../../platform/journal/run_store.ts";
import type { Runs, Subject } from "./site.ts";

/** How far back a journal is searched for the manifests that it was written under. */
const RECENT_RUNS = 10_000;
const MAX_SUBJECTS = 8;

/** A journal's runs, whichever front end started them. Each goes on as under `touba runs`: with its own files. */
export class LocalRuns implements Runs {
  readonly #underWay = new Set<Promise<unknown>>();

  constructor(private readonly store: RunStore, private readonly log: (thrown: unknown) => void) {}

  summary(runId: string): RunSummary {
    return this.store.summary(runId);
  }

  answer(runId: string, answer: GivenAnswer & { id: string }): Promise<void> {
    return this.#continue(runId, { answer, check: (run) => checkWaitsFor(run.ending, answer.id) });
  }

  resume(runId: string): Promise<void> {
    return this.#continue(runId, {});
  }

  retry(runId: string, by?: string): Promise<void> {
    return this.#continue(runId, { retry: { by } });
  }

  cancel(runId: string, by?: string): Promise<void> {
    return cancelRun(this.store, runId, by);
  }

  /** The programs and manifests of recent runs, the latest first. */
  subjects(): Subject[] {
    const sql = `SELECT run_id, max(id) AS last FROM (SELECT id, run_id, setup FROM runs ORDER BY id DESC LIMIT ?)
      GROUP BY setup ORDER BY last DESC LIMIT ?`;
    const all = this.store.database.all<{ run_id: string }>(sql, RECENT_RUNS, MAX_SUBJECTS)
      .flatMap(({ run_id }) => this.#subjectOf(run_id) ?? []);
    return all.filter(({ label }, index) => all.findIndex((other) => other.label === label) === index);
  }

  get isIdle(): boolean {
    return this.#underWay.size === 0;
  }

  /** Resolves when every run that this process took further has ended or paused. */
  async settled(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  #subjectOf(runId: string): Subject | undefined {
    try {
      const options = optionsOf(this.store, this.store.get(runId));
      const { project, profile, runPlan, program, manifest } = options;
      const files = [project, profile, runPlan, program, manifest].filter((part) => typeof part === "string");
      const open = (): Promise<OpenHost> => openHost(options).then((host) => host.close().then(() => host));
      return { label: files.join(" · "), open };
    } catch (thrown) {
      // One damaged run must not hide the others.
      this.log(thrown);
      return undefined;
    }
  }

  async #continue(runId: string, claim: Claim): Promise<void> {
    const service = await RunService.open(optionsOf(this.store, this.store.get(runId)));
    const claiming = service.claim(runId, claim);
    const work: Promise<unknown> = claiming
      // A refused claim is for the caller, below.
      .then((run) => run && service.proceed(run), () => undefined)
      .finally(() => service.close())
      .catch(this.log)
      .finally(() => this.#underWay.delete(work));
    this.#underWay.add(work);
    await claiming;
  }
}
