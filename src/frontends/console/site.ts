import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import type { Host } from "../../core/runtime/ports/host.ts";
import type { Identity } from "../../host/rights.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";

/** What the console is a view of: a server, or a journal on this machine. */
export interface Site {
  name: string;
  runs: Scheduler;
  /** Whether people sign in by typing a token, or by following a link. */
  signsInBy: "token" | "link";
  /** Checks a token or a link's code. The function that it gives is asked again at each request. */
  signIn(secret: string): () => Identity | undefined;
  /** The page that a link's code leads to. */
  pageOf?(code: string): string | undefined;
  /** The addresses at which people reach it through a proxy. */
  publicUrls: URL[];
  /** The programs and manifests whose authority can be shown. */
  subjects(): Subject[]; /** A fault as this site's people may see it. */
  disclose(diagnostic: Diagnostic): Diagnostic;
  log(thrown: unknown): void;
}

export interface Subject {
  label: string;
  open(): Promise<Pick<Host, "program" | "bound">>;
}
