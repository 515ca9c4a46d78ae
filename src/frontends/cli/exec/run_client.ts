import { basename } from "node:path";
import { describeRefusal } from "../../../core/authority/grants/network_refusal.ts";
import { limitIn } from "../../../core/authority/grants/resource_limits.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { ClientHosts } from "../../../host/client_hosts.ts";
import { Reloader } from "../../../host/reload/reloader.ts";
import { RunRecords } from "../../../host/run_records.ts";
import type { RunService } from "../../../host/run_service.ts";
import { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { Sweeper } from "../../../host/scheduler/sweeper.ts";
import { boundToClient, startClient } from "../../../platform/clients/client_process.ts";
import { realPath } from "../../../platform/files/paths.ts";
import type { BoundProcess } from "../../../platform/handlers/bound_process.ts";
import { manifestFolder } from "../../../platform/sandbox/handler_entry.ts";
import type { Operator } from "../../mcp/serve/operator.ts";
import { serveLocalConsole } from "../running/local_console.ts";
import { nextInterrupt } from "../running/serving.ts";
import { note, report } from "../terminal.ts";
import { HOLD_TITLE, RELEASE_TITLE } from "../../../platform/sandbox/supervisor/terminal/job.ts";
import { InsideGateway } from "./inside_gateway.ts";
import { alertPerson, followQuestions, refuseAll } from "./questions.ts";
import { scrubSettings } from "./scrub_settings.ts";

/** How long a client may take to save its state once Touba is told to end. */
const GRACE_PERIOD_MS = 5000;
const MAX_HELD_NOTES = 200;

export interface Exec {
  client: string;
  args: string[];
  canAsk: boolean;
  /** Files that the client must not make. */
  reserved: string[];
}

/** Runs a client to its end, serving its MCP servers and the console meanwhile, and returns its exit status. */
export async function runClient(service: RunService, { client, args, canAsk, reserved }: Exec): Promise<number> {
  const { host, store } = service;
  const { manifest } = host.bound!;
  const bound = boundToClient({ ...host.site, manifest }, client);
  const id = crypto.randomUUID();
  const conversation = `exec:${id}` as const;

  // The client draws on the terminal, so Touba's own messages are held until it exits.
  const held: (() => void)[] = [];
  const say = (words: () => void): void =>
    Deno.stderr.isTerminal() ? void (held.length < MAX_HELD_NOTES && held.push(words)) : words();
  const operator: Operator = {
    note: (line) => say(() => note(printableLine(line))),
    report: (diagnostics) => diagnostics.length > 0 ? say(() => report(diagnostics)) : undefined,
    onRun() {},
  };
  const log = ({ diagnostics }: ToubaError): void => operator.report(diagnostics);

  const runs = new Scheduler(new RunRecords(store), service, { log });
  const gateway = new InsideGateway(service, runs, conversation, operator);
  const hosts = new ClientHosts(service, { id, client, canAsk }, log);
  const reloader = new Reloader(host, { ...operator, store, onManifest: (next) => gateway.prepareFor(next) });
  service.refresh = () => reloader.refresh();
  using _watching = reloader.watch();
  void new Sweeper(runs, service, log).run();

  const site = canAsk ? serveLocalConsole(runs, { name: basename(manifestFolder(manifest)) }) : undefined;
  // The link signs its reader in, so it goes only to a terminal. A redirected stream may be a file that the client
  // reads.
  if (site && Deno.stderr.isTerminal()) note(`touba: decide in the console, ${site.linkTo()}`);
  let process: BoundProcess | undefined;
  const refusedCalls: string[] = [];
  const ended = new AbortController();
  const following = followQuestions(
    runs,
    conversation,
    ended.signal,
    site
      ? alertPerson(site.url, (isHeld) => process?.tell(isHeld ? HOLD_TITLE : RELEASE_TITLE))
      : refuseAll(runs, refusedCalls),
  )
    .catch((thrown) => log(asToubaError(thrown)));

  const interrupted = nextInterrupt({ onHangup: true });
  try {
    await gateway.listen();
    process = await startClient(bound, {
      args,
      reserved,
      link: gateway.link,
      scrub: scrubSettings(host.secrets.current().guard, realPath(manifestFolder(manifest))),
      listen: (refusals) => hosts.listen(refusals),
      onReached: (target) => hosts.onReached(target),
      isBarred: ({ port }) => site !== undefined && port === Number(new URL(site.url).port),
    });
    void interrupted.then(() => process!.terminate(GRACE_PERIOD_MS));
    void process.keeper?.failed.then((path) => {
      operator.note(`touba: ${client} was ended, since ${path} was replaced and could not be covered again`);
      process!.kill();
    });
    const { code, exceeded } = await process.exited;
    if (exceeded) {
      operator.note(
        `touba: ${client} was ended for passing sandbox.${exceeded}, which is ${
          limitIn(bound.binding.sandbox, exceeded)
        }`,
      );
    }
    return code;
  } finally {
    ended.abort();
    await Promise.all([following, gateway.close(), hosts.close(), site?.close(), runs.drain(0, nextInterrupt())]);
    for (const words of held) words();
    summarise("refused, with nobody to ask", refusedCalls);
    summarise("refused connections", hosts.refused.map(describeRefusal));
    summarise("renamed, since a program outside the sandbox would have obeyed it", process?.masks?.setAside ?? []);
    summarise("replaced from outside and so uncovered for a moment; check it", [...process?.keeper?.replaced ?? []]);
  }
}

function summarise(heading: string, lines: string[]): void {
  if (lines.length > 0) {
    note([`touba: ${heading}:`, ...new Set(lines.map((line) => `  ${printableLine(line)}`))].join("\n"));
  }
}
