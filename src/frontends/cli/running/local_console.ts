import type { Signer } from "../../../core/authority/rules/approval_policy.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { RIGHTS } from "../../../host/rights.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { consoleApp } from "../../console/app.ts";
import { localSite } from "../../console/local_site.ts";
import { readBody } from "../../server/http/read_body.ts";
import { HttpListener } from "../../server/listen.ts";
import { localUser } from "./local_user.ts";
import { log } from "./serving.ts";

const MAX_FORM_BYTES = 1024 * 1024;

export interface LocalConsole {
  url: string;
  /** A link that signs whoever follows it in, once, and leads to a page. */
  linkTo(page?: string): string;
  close(): Promise<void>;
}

export interface LocalConsoleOptions {
  name: string;
  port?: number;
  /** Who decides. By default, the user of this machine. */
  signer?: Signer;
}

/** Serves the console on loopback, for the person at this machine. */
export function serveLocalConsole(runs: Scheduler, { name, port = 0, signer }: LocalConsoleOptions): LocalConsole {
  const subject_ref = signer?.subject_ref ?? localUser();
  const { site, linkTo } = localSite(runs, {
    name,
    caller: { subject_ref, roles: signer?.roles, may: RIGHTS },
    log: (thrown) => log(asToubaError(thrown), "console"),
  });
  const http = new HttpListener("127.0.0.1", port);
  http.serve(consoleApp(site, (request) => readBody(request, MAX_FORM_BYTES)));
  return { url: http.url, linkTo: (page = "/console") => http.url + linkTo(page), close: () => http.close() };
}
