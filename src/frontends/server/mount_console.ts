import { moduleOf } from "../../core/air/refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { Host } from "../../core/runtime/ports/host.ts";
import type { Log } from "../../host/log.ts";
import { publicError } from "../../host/public_error.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import type { Site } from "../console/site.ts";
import type { Tokens } from "./credentials.ts";
import { readBody } from "./http/read_body.ts";

/** The console over a server's runs and identities. Its code is loaded when someone first opens it. */
export function mountConsole(
  host: Host,
  runs: Scheduler,
  tokens: () => Tokens,
  { publicUrls, maxBodyBytes, log }: { publicUrls: URL[]; maxBodyBytes: number; log: Log },
): (request: Request) => Promise<Response> {
  const name = moduleOf(host.program.air.module_ref);
  const site: Site = {
    name,
    runs,
    signsInBy: "token",
    signIn: (token) => () => tokens().holderOf(token),
    publicUrls,
    subjects: () => [{ label: name, open: () => Promise.resolve(host) }],
    disclose: publicError,
    log: (thrown) => log(asToubaError(thrown), "console"),
  };
  let app: Promise<(request: Request) => Promise<Response>> | undefined;
  return async (request) => {
    app ??= import("../console/app.ts")
      .then(({ consoleApp }) => consoleApp(site, (each) => readBody(each, maxBodyBytes)));
    return await (await app)(request);
  };
}
