import { join } from "node:path";
import type { DecisionProvider } from "../../sdk/wire.ts";
import type { Air, Ref } from "../core/air/model.ts";
import { Program } from "../core/air/program.ts";
import { serializeAir } from "../core/air/serialize.ts";
import type { Manifest } from "../core/authority/manifest/manifest.ts";
import { sha256 } from "../core/digest.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { Handlers } from "../core/runtime/ports/handlers.ts";
import type { Host } from "../core/runtime/ports/host.ts";
import { REAL_TIME, type Time } from "../core/runtime/time.ts";
import { absolutePath } from "../platform/files/absolute_path.ts";
import type { Lock } from "../platform/lock/open_lock.ts";
import type { McpHandlers } from "../platform/mcp/mcp_handlers.ts";
import { pinsPath } from "../platform/project/pins_file.ts";
import type { ResolvedPlan } from "../platform/project/run_plan.ts";
import type { LaunchContext } from "../platform/sandbox/plan_sandbox.ts";
import { openSecrets, type ProfileSecrets } from "../platform/secrets/open_secrets.ts";
import { chooseFiles, resolvePlan } from "./choose_files.ts";
import { HostHandlers } from "./host_handlers.ts";
import { currentCaller, Identities } from "./identities.ts";
import { checkLock, hasServers, noProgram, readManifest, readProgram } from "./read_files.ts";
import { FileWatch } from "./reload/file_watch.ts";
import { DEFAULT_STATE, type Setup } from "./setup.ts";

export interface HostOptions extends Omit<Setup, "program" | "provider"> {
  program?: string | Air;
  provider?: string | DecisionProvider;
  /** The journal's file, or `"none"`. By default `.touba/state/runs.sqlite`, in the project or the current folder. */
  state?: string;
  /** A new file for the private diagnostics of handlers. */
  handlerDiagnostics?: string;
  /** Sends the output of handlers to stderr. */
  handlerLogs?: boolean;
  /** How long an MCP server that sets no `idle_ms` lives without a call. By default, until the host closes. */
  serverIdleMs?: number;
  /** The program of a stored run. It is used if there is no current program, or that one can no longer be read. */
  keptProgram?: Air;
  /** For workflow tests, as are the next two options: replaces the handlers behind the gate. */
  wrapHandlers?(real: Handlers): Handlers;
  secretsOverride?: ProfileSecrets;
  time?: Time;
  /** Further files that no handler may read, such as checkpoints. */
  privateFiles?: string[];
  /** Receives the profile that a project runs with, before anything else happens. */
  onProfile?(profile: string): void;
  /** Receives a lock's refusal instead of it being thrown, so that a dry run can list every fault. */
  onLockFault?(error: ToubaError): void;
}

export interface OpenHost extends Host {
  secrets: ProfileSecrets;
  /** What a later resume needs to open the same files. */
  setup: Setup;
  plan: ResolvedPlan | undefined;
  /** The `.tb` files that the program came from, the entry first, if they are known. */
  sources: string[];
  /** Who may sign in, if a server was given such a file. */
  identities: Identities | undefined;
  requiresLock: boolean;
  /** Whether an approved lock covers the program. */
  isApproved: boolean;
  /** The program, as `airDigest` covers it. */
  airText: string;
  openedAt: number;
  /** The MCP servers that the manifest names, if it names any. */
  servers: McpHandlers | undefined;
  /** Every process and connection that serves its tools. */
  handlers: Pick<HostHandlers, "endFor" | "processCount"> | undefined;
  /** What any process of the manifest is started with. */
  site: Omit<LaunchContext, "manifest">;
  time: Time;
  /** Any program, with the tools of today's servers. */
  programOf(air: Air): Program;
  /** The journal's file, unless there is none. */
  state: string | undefined;
  /** The manifest, its pins and the lock, which a running process watches for changes. */
  policyFiles: FileWatch | undefined;
  /** Reads those files again. Nothing changes until `adopt` is called, and `next` is this host as it would then be. */
  reread(): Promise<{ next: OpenHost; text: string; textInForce: string; adopt(): void }>;
  /** Ends every handler, and returns any warnings. */
  close(): Promise<Diagnostic[]>;
}

/** Reads and checks everything that runs of one program share. It starts nothing. */
export async function openHost(options: HostOptions): Promise<OpenHost> {
  const openedAt = Date.now();
  const plan = await resolvePlan(options);
  if (plan) options.onProfile?.(plan.profile);
  const files = { ...plan, ...chooseFiles(options, plan) };
  const policyFiles = files.manifest === undefined
    ? undefined
    : new FileWatch(files.manifest, pinsPath({ file: files.manifest }), files.lock);
  const own = files.program === undefined
    ? undefined
    : await readProgram(files.program, files.lock, options.keptProgram);
  let read = files.manifest === undefined ? undefined : await readManifest(files.manifest, files.secrets);
  const loaded = own ?? await readProgram(await noProgram(read?.manifest));
  const airText = serializeAir(loaded.air);
  const secrets = options.secretsOverride ?? openSecrets(files.secrets);
  const providerFile = typeof files.provider === "string" ? files.provider : undefined;
  const state = options.state === "none" ? undefined : options.state ?? join(plan?.root ?? ".", DEFAULT_STATE);

  let lock: Lock | undefined;
  try {
    lock = await checkLock(files, loaded, read, providerFile);
  } catch (thrown) {
    if (!(thrown instanceof ToubaError && options.onLockFault)) throw thrown;
    options.onLockFault(thrown);
  }
  const provider = typeof files.provider === "string"
    ? new (await import("../platform/providers/provider_file.ts"))
      .ProviderFile(files.provider, secrets, () => lock?.check("provider"))
    : files.provider;
  const providerCode = providerFile
    ? await (await import("../platform/lock/import_graph.ts")).importGraph(providerFile)
    : [];
  const diagnostics = options.handlerDiagnostics === undefined ? undefined : (await import("./handler_diagnostics.ts"))
    .openHandlerDiagnostics(options.handlerDiagnostics, plan, files.requireLock);

  const unwritableUnder = (manifest: Manifest): string[] =>
    absolute(
      ...[files.manifest, hasServers(manifest) ? pinsPath(manifest) : undefined, files.secrets, files.lock],
      ...[...secrets.programs, ...loaded.files, ...providerCode, ...plan?.protectedFiles ?? [], ...lock?.files ?? []],
    );
  const protectedPaths = {
    unreadable: absolute(...secrets.files, state, options.identities, ...options.privateFiles ?? []),
    unwritable: read ? unwritableUnder(read.manifest) : [],
  };
  const site: Omit<LaunchContext, "manifest"> = {
    protectedPaths,
    reservedVariables: secrets.variables,
    secrets,
    logs: options.handlerLogs
      ? (await import("../platform/handlers/handler_logs.ts"))
        .loggedBindings({ requiresLock: files.requireLock, isHardened: plan?.hardened ?? false })
      : undefined,
    checkCode: (ref: Ref) => lock?.check(ref),
    currentManifest: () => read!.manifest,
    lockedFiles: lock && ((ref: Ref) => lock!.filesOf(ref)),
  };
  const handlers = read &&
    new HostHandlers({ ...site, onDiagnostic: diagnostics?.record }, { secrets, serverIdleMs: options.serverIdleMs });
  await handlers?.prepareFor(read!.manifest);
  handlers?.retain(read!.manifest);

  const identities = options.identities === undefined ? undefined : new Identities(options.identities);
  const programOf = (air: Air): Program => read?.programOf(air) ?? new Program(air);

  async function reread(): ReturnType<OpenHost["reread"]> {
    const next = await readManifest(files.manifest!, files.secrets);
    const { manifest, text } = next;
    const nextLock = await checkLock(files, loaded, next, providerFile);
    await handlers!.prepareFor(manifest);
    const { servers } = handlers!;
    const changed = { program: next.programOf(loaded.air), isApproved: nextLock?.isApproved ?? false, servers };
    function adopt(): void {
      [read, lock] = [next, nextLock];
      protectedPaths.unwritable = unwritableUnder(manifest);
      // Runs on older programs share `bound`, so they too are held to the new manifest.
      Object.assign(host, changed).bound!.manifest = manifest;
      handlers!.retain(manifest);
    }
    return { next: { ...host, ...changed, bound: { ...host.bound!, manifest } }, text, textInForce: read!.text, adopt };
  }

  const host: OpenHost = {
    program: programOf(loaded.air),
    programOf,
    policyFiles,
    reread,
    airText,
    airDigest: await sha256(airText),
    openedAt,
    identities,
    currentCaller: (caller) => currentCaller(caller, secrets, identities),
    time: options.time ?? REAL_TIME,
    isApproved: lock?.isApproved ?? false,
    bound: read && handlers && { manifest: read.manifest, handlers: options.wrapHandlers?.(handlers) ?? handlers },
    servers: handlers?.servers,
    handlers,
    site,
    secrets,
    lock: lock && { check: (ref) => lock!.check(ref) },
    provider,
    providerTimeoutMs: options.providerTimeoutMs,
    setup: {
      ...options,
      program: typeof options.program === "string" ? options.program : undefined,
      provider: typeof options.provider === "string" ? options.provider : undefined,
      requireSupplyChainLock: files.requireLock,
      profile: options.project === undefined ? undefined : plan?.profile,
    },
    plan,
    sources: [...loaded.files, ...plan?.protectedFiles ?? []].filter((file) => file.endsWith(".tb")),
    requiresLock: files.requireLock,
    state,
    async close(): Promise<Diagnostic[]> {
      await Promise.all([handlers?.close(), typeof provider === "object" && provider.close()]);
      return diagnostics?.close() ?? [];
    },
  };
  return host;
}

function absolute(...paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => path === undefined ? [] : absolutePath(path));
}
