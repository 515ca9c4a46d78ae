import { MAX_DOCUMENT_BYTES } from "../../../core/limits.ts";
import { RunService } from "../../../host/run_service.ts";
import { detachStderr } from "../../../platform/files/write_stderr.ts";
import { credentialFromEnvironment, tokenRequired } from "../../server/credentials.ts";
import { serve } from "../../server/serve.ts";
import { defineCommand, usageError } from "../command.ts";
import { BUDGET_FLAGS, budgets, HOST_FLAGS, hostOptions } from "../running/flags.ts";
import { faultsOf, reportDeployment } from "../running/report_deployment.ts";
import { checkPort, log, nextInterrupt, NOTICE_FLAGS, noticeTarget, onReloadSignal } from "../running/serving.ts";
import { note, print, report } from "../terminal.ts";
import { GATEWAY_FLAGS, gatewayOptions } from "./mcp_flags.ts";

/** Over HTTP there is no sign that a client has gone, so an MCP server's process is ended after this long unused. */
const SERVER_IDLE_MS = 10 * 60_000;

export default defineCommand({
  operands: ["[PROGRAM]"],
  flags: {
    "expose": { value: "NAME", repeats: true, help: "The entries that a request may start" },
    "auth-token-env": { value: "VAR", help: "The variable that holds the bearer token; optional with single sign-on" },
    "identities": { value: "FILE", help: "Single sign-on, and more tokens, each with a name, roles and rights" },
    "webhook-secret-env": { value: "VAR", help: "The variable that holds the key that signs webhooks" },
    "host": { value: "ADDRESS", help: "Where to listen (default 127.0.0.1)" },
    "port": { value: "N", atLeast: 0, help: "The port (default 8420); 0 picks a free one" },
    "public-url": { value: "URL", repeats: true, help: "Where it is reached through a proxy, for links and /mcp" },
    "max-concurrency": { value: "N", atLeast: 1, help: "Runs at a time (default 64)" },
    "max-queue": { value: "N", atLeast: 0, help: "Runs that may wait for a turn (default 1000)" },
    "max-body-bytes": { value: "N", atLeast: 1, help: "The largest request body (default 1048576)" },
    "drain-timeout-ms": { value: "N", atLeast: 0, help: "How long runs may go on after SIGTERM (default 20000)" },
    "dry-run": { help: "Start nothing: say which unfinished runs this deployment would break" },
    ...NOTICE_FLAGS,
    ...GATEWAY_FLAGS,
    ...HOST_FLAGS,
    "state": { value: "FILE", help: "The journal (default .touba/state/runs.sqlite)" },
    ...BUDGET_FLAGS,
  },
  example: "touba serve --project . --expose Search --auth-token-env TOUBA_TOKEN",
  async run([program], flags): Promise<number> {
    const { host: hostname = "127.0.0.1", port = 8420 } = flags;
    const { "max-body-bytes": maxBodyBytes = 1024 * 1024, "webhook-secret-env": keyVariable } = flags;
    checkPort(port);
    if (maxBodyBytes > MAX_DOCUMENT_BYTES) {
      throw usageError(`--max-body-bytes is at most ${MAX_DOCUMENT_BYTES}`, "no run takes larger inputs");
    }
    const options = { ...hostOptions(program, flags), identities: flags.identities };
    if (flags["dry-run"]) return await reportDeployment(options, flags, maxBodyBytes);
    const tokenVariable = flags["auth-token-env"];
    if (tokenVariable === undefined && flags.identities === undefined) throw tokenRequired();
    const token = tokenVariable === undefined
      ? undefined
      : credentialFromEnvironment("--auth-token-env", tokenVariable);
    const webhookKey = keyVariable ? credentialFromEnvironment("--webhook-secret-env", keyVariable) : undefined;
    const [publicUrls, notice] = [flags["public-url"].map(publicUrl), noticeTarget(flags)];

    await using _log = detachStderr();
    const service = await RunService.open({ ...options, serverIdleMs: SERVER_IDLE_MS });
    try {
      const interrupted = nextInterrupt({ onHangup: false });
      const server = await serve(service, {
        ...{ expose: flags.expose, hostname, port, token, webhookKey, maxBodyBytes, log },
        ...{ publicUrls, notice, mcp: { ...gatewayOptions(flags), log: note }, operator: { note, report } },
        concurrency: flags["max-concurrency"] ?? 64,
        queue: flags["max-queue"] ?? 1000,
        budgets: budgets(flags),
      });
      onReloadSignal(() => server.reload());
      // Warnings only: a secret may be set later, and the other entries work meanwhile.
      report(faultsOf(service.host, server.entries).map((fault) => ({ ...fault, severity: "warning" })));
      if (!/^http:\/\/(127\.|\[::1\]|localhost:)/.test(server.url)) {
        note("this address is beyond loopback, and the server speaks plain HTTP: put a TLS proxy in front of it");
      }
      print(`listening on ${server.url}`);
      note(`the console is at ${publicUrls[0]?.origin ?? server.url}/console`);
      await interrupted;
      const drained = server.drain(flags["drain-timeout-ms"] ?? 20_000, nextInterrupt({ onHangup: false }));
      note("draining; a second signal stops calls under way, and may leave their effects unknown");
      await drained;
      return 0;
    } finally {
      report(await service.close());
    }
  },
});

function publicUrl(given: string): URL {
  const url = URL.parse(given);
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url;
  throw usageError("--public-url is an http or https address with no path", "write it as https://touba.example.com");
}
