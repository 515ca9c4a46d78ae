import { createEndpointHandler, type LoggerTransport } from "@restatedev/restate-sdk/fetch";
import type { Callable } from "../../core/air/model.ts";
import { nameOf } from "../../core/air/refs.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { Deployment } from "../../host/deployment.ts";
import type { OpenHost } from "../../host/open_host.ts";
import { checkHardened } from "../../host/run_spec.ts";
import { selectExposed } from "../../core/runtime/entry.ts";
import { defineWorkflow } from "./define_workflow.ts";
import type { Exposed } from "./drive_run.ts";
import { packProgram } from "./kept_program.ts";

export interface WorkerOptions extends Pick<Exposed, "budgets"> {
  expose: string[];
  hostname: string;
  port: number;
  /** Restate's public keys. With none, whoever reaches the port is taken for Restate. */
  identityKeys: string[];
  log(line: string): void;
}

export interface Worker {
  url: string;
  workflows: string[];
  /** Finishes and stores the calls under way, and gives every run back to Restate. */
  drain(): Promise<void>;
}

const RESERVED_NAME = /^(restate|openapi$)/i;
const LOOPBACK = /^(localhost|::1|127(\.\d{1,3}){3})$/;

export function startWorker(host: OpenHost, options: WorkerOptions): Worker {
  const { hostname, identityKeys, budgets } = options;
  if (identityKeys.length === 0 && !LOOPBACK.test(hostname)) {
    throw new ToubaError("WorkerIdentityRequired", "beyond loopback, a worker must check that Restate is the caller", {
      help: "pass --identity-key with the publickeyv1_… that the Restate server logs at start",
    });
  }
  checkHardened(host, budgets.limits);

  const draining = new AbortController();
  const entries = exposedEntries(host, options.expose);
  const shared = {
    host,
    deployment: new Deployment(host),
    program: packProgram(host),
    budgets,
    draining: draining.signal,
  };
  const services = entries.map((entry) => defineWorkflow({ ...shared, entry }));
  const handle = createHandler(services, options);
  const server = listen(options, (request, { completed }) => {
    // Restate sends no Origin. A web page does, and loopback is within its reach.
    if (request.headers.has("origin")) return new Response(null, { status: 403 });
    return handle(abortedWhen(completed, request));
  });
  return {
    url: `http://${hostname.includes(":") ? `[${hostname}]` : hostname}:${server.addr.port}`,
    workflows: services.map(({ name }) => name),
    drain(): Promise<void> {
      draining.abort();
      return server.shutdown();
    },
  };
}

function exposedEntries({ program }: OpenHost, wanted: string[]): Callable[] {
  const entries = [...new Set(wanted.map((name) => selectExposed(program, name)))];
  const names = entries.map(({ ref }) => nameOf(ref));
  const reserved = names.find((name) => RESERVED_NAME.test(name));
  if (reserved !== undefined) {
    throw new ToubaError(
      "WorkflowNameReserved",
      `Restate keeps the name ${reserved} for itself, and would refuse this worker`,
      {
        help: "expose an entry of another name, which may call this one",
      },
    );
  }
  const shared = names.find((name, index) => names.indexOf(name) !== index);
  if (shared === undefined) return entries;
  throw new ToubaError("EntryAmbiguous", `two exposed entries are named ${shared}, and a workflow takes that name`, {
    help: "expose one of them, or rename the other",
  });
}

function createHandler(
  services: ReturnType<typeof defineWorkflow>[],
  { identityKeys, log }: WorkerOptions,
): (request: Request) => Promise<Response> {
  // Only the first line of the SDK's own words is shown: the rest is a stack, or whatever was thrown.
  const logger: LoggerTransport = ({ level, context }, message) => {
    if (level === "error") log(`${context ? `${context.invocationId}: ` : ""}${String(message).split("\n")[0]}`);
  };
  try {
    // Without streaming, each entry would end the attempt, and no attempt could make the dispatch that it announced.
    return createEndpointHandler({ services, identityKeys, logger, bidirectional: true });
  } catch (thrown) {
    if (identityKeys.length === 0) throw thrown;
    throw new ToubaError("InvalidWorkerIdentityKey", "an --identity-key is not one of Restate's public keys", {
      help: "copy the whole publickeyv1_… that the Restate server logs at start",
    });
  }
}

function listen({ hostname, port }: WorkerOptions, handler: Deno.ServeHandler): Deno.HttpServer<Deno.NetAddr> {
  try {
    return Deno.serve({ hostname, port, onListen: () => {} }, handler);
  } catch (thrown) {
    const why = thrown instanceof Deno.errors.AddrInUse ? "it is in use" : "it is not one that this process may take";
    throw new ToubaError("WorkerCannotListen", `the worker cannot listen on that address and port: ${why}`, {
      help: "choose another --host or --port",
    });
  }
}

/** The SDK ends an attempt on the request's signal. Reading Deno's own prints a warning, so a new signal is made. */
function abortedWhen(completed: Promise<void>, { url, method, headers, body }: Request): Request {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  completed.then(end, end);
  return new Request(url, { method, headers, body, signal: ended.signal });
}
