import { moduleOf } from "../../core/air/refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { Log } from "../../host/log.ts";
import type { OpenHost } from "../../host/open_host.ts";
import { publicError } from "../../host/public_error.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import type { Accounts, ConsoleSite } from "../console/site.ts";
import { readBody } from "./http/read_body.ts";
import type { PendingLogin } from "./sign_in/identity_provider.ts";
import type { SignIns } from "./sign_in/sign_ins.ts";

/** The console over a server's runs and identities. Its code is loaded when someone first opens it. */
export function mountConsole(
  host: OpenHost,
  runs: Scheduler,
  signIns: SignIns,
  { publicUrls, maxBodyBytes, log }: { publicUrls: URL[]; maxBodyBytes: number; log: Log },
): (request: Request) => Promise<Response> {
  const name = moduleOf(host.program.air.module_ref);
  let accounts: Promise<Accounts> | undefined;
  const site: ConsoleSite = {
    name,
    runs,
    signsInBy: "token",
    signIn: (token) => signIns.withToken(token, "console").catch(() => () => undefined),
    signOn: () =>
      signIns.oidc?.client_id === undefined ? undefined : {
        begin: (redirectUri) => signIns.beginSignOn(redirectUri),
        finish: (callback, pending) => signIns.finishSignOn(callback, pending as PendingLogin),
      },
    accounts(): Promise<Accounts> | undefined {
      const servers = host.bound?.manifest.value.servers.values();
      if (host.secrets.ownKeys().length === 0 && !servers?.some(({ per_identity }) => per_identity)) return undefined;
      return accounts ??= import("./own_accounts.ts").then(({ OwnAccounts }) => new OwnAccounts(host, runs.records));
    },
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
