import { type OpenHost, openHost } from "../../host/open_host.ts";
import type { Identity } from "../../host/rights.ts";
import type { RunRecords } from "../../host/run_records.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import { oneRunOfEachSetup, optionsOf } from "../../host/stored_setup.ts";
import { digest, randomToken } from "./sessions.ts";
import type { AuthoritySubject, ConsoleSite } from "./site.ts";

/**
 * The console for a local journal and one person. They could read the journal's file anyway, so nothing is withheld.
 */
export function localSite(
  runs: Scheduler,
  { name, caller, log }: Pick<ConsoleSite, "name" | "log"> & { caller: Identity },
): { site: ConsoleSite; linkTo(page: string): string } {
  /** The page that each link leads to, by the digest of its code. */
  const unused = new Map<string, string>();
  function linkTo(page: string): string {
    // It is short enough for one line of a prompt.
    const code = randomToken().slice(0, 22);
    unused.set(digest(code), page);
    return `/console/sign-in?code=${code}`;
  }
  const site: ConsoleSite = {
    name,
    runs,
    signsInBy: "link",
    pageOf: (code) => unused.get(digest(code)),
    signIn(offered): () => Identity | undefined {
      const isValid = unused.delete(digest(offered));
      return () => isValid ? caller : undefined;
    },
    publicUrls: [],
    subjects: () => subjectsOf(runs.records, log),
    disclose: (diagnostic) => diagnostic,
    log,
  };
  return { site, linkTo };
}

/** The programs and manifests of recent runs, the latest first. */
function subjectsOf(records: RunRecords, log: ConsoleSite["log"]): AuthoritySubject[] {
  const all = oneRunOfEachSetup(records).flatMap((runId): AuthoritySubject[] => {
    try {
      const options = optionsOf(records, records.get(runId));
      const { project, profile, runPlan, program, manifest } = options;
      const files = [project, profile, runPlan, program, manifest].filter((part) => typeof part === "string");
      const open = (): Promise<OpenHost> => openHost(options).then((host) => host.close().then(() => host));
      return [{ label: files.join(" · "), open }];
    } catch (thrown) {
      // One damaged run must not hide the others.
      log(thrown);
      return [];
    }
  });
  return all.filter(({ label }, index) => all.findIndex((other) => other.label === label) === index);
}
