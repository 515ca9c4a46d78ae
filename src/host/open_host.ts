import { join } from "node:path";
import type { DecisionProvider } from "../../sdk/wire.ts";
import { checkAir } from "../core/air/load_air.ts";
import type { Air, Ref } from "../core/air/model.ts";
import { Program } from "../core/air/program.ts";
import { serializeAir } from "../core/air/serialize.ts";
import { maskError } from "../core/authority/leaks/leaks.ts";
import type { Manifest } from "../core/authority/manifest/manifest.ts";
import { sha256 } from "../core/digest.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { Handlers } from "../core/runtime/ports/handlers.ts";
import type { Host } from "../core/runtime/ports/host.ts";
import { REAL_TIME, type Time } from "../core/runtime/time.ts";
import { absolutePath } from "../platform/files/absolute_path.ts";
import { ProcessHandlers } from "../platform/handlers/process_handlers.ts";
import type { Lock } from "../platform/lock/open_lock.ts";
import type { McpHandlers } from "../platform/mcp/mcp_handlers.ts";
import { loadManifest } from "../platform/project/load_manifest.ts";
import { type LoadedProgram, loadProgram } from "../platform/project/load_program.ts";
import { pinsPath } from "../platform/project/pins_file.ts";
import type { ResolvedPlan } from "../platform/project/run_plan.ts";
import { withPatterns } from "../platform/project/with_patterns.ts";
import { openSecrets, type ProfileSecrets } from "../platform/secrets/open_secrets.ts";
import { currentCaller, Identities } from "./identities.ts";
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
  /** The program of a stored run. It stands in for today's where there is none, or no longer one that can be read. */
  keptProgram?: Air;
  /** For a test of a workflow: what stands behind the gate, and what the run takes for secrets and for the time. */
  wrapHandlers?(real: Handlers): Handlers;
  secretsOverride?: ProfileSecrets;
  time?: Time;
  /** Further files that no handler may read, such as checkpoints. */
  privateFiles?: string[];
  /** Receives the profile that a project runs with, before anything else happens. */
  onProfile?(profile: string): void;
  /** Takes a lock's refusal in place of throwing it, for a dry run that lists every fault. */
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
  time: Time;
  /** Any program, with the tools of today's servers. */
  programOf(air: Air): Program;
  /** The journal's file, unless there is none. */
  state: string | undefined;
  /** The manifest, its pins and the lock, which a running process follows. */
  policyFiles: string[];
  /** Reads those again, and changes nothing until `adopt` is called. `next` is this host as it would then be. */
  reread(): Promise<{ next: OpenHost; text: string; adopt(): void }>;
  /** Ends every handler, and gives what there is to warn of. */
  close(): Promise<Diagnostic[]>;
}

/** Reads and checks everything that runs of one program share. It starts nothing. */
export async function openHost(options: HostOptions): Promise<OpenHost> {
  const openedAt = Date.now();
  const plan = await resolvePlan(options);
  if (plan) options.onProfile?.(plan.profile);
  const files = { ...plan, ...chooseFiles(options, plan) };
  const own = files.program === undefined ? undefined : await load(files.program, files.lock, options.keptProgram);
  const read = files.manifest === undefined ? undefined : await readManifest(files.manifest, files.secrets);
  const gateway = read?.manifest.value.servers.size
    ? await import("../core/authority/servers/server_tools.ts")
    : undefined;
  const loaded = own ?? await load(gateway?.NO_PROGRAM ?? noProgram());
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

  const site = read && {
    manifest: read.manifest,
    protectedPaths: {
      unreadable: absolute(...secrets.files, state, options.identities, ...options.privateFiles ?? []),
      unwritable: absolute(
        ...[
          files.manifest,
          gateway && pinsPath(read.manifest),
          files.secrets,
          files.lock,
          ...loaded.files,
          ...providerCode,
        ],
        ...[...plan?.protectedFiles ?? [], ...lock?.files ?? []],
      ),
    },
    reservedVariables: secrets.variables,
    secrets,
    logs: options.handlerLogs
      ? (await import("../platform/handlers/handler_logs.ts"))
        .loggedBindings({ requiresLock: files.requireLock, isHardened: plan?.hardened ?? false })
      : undefined,
    checkCode: (ref: Ref) => lock?.check(ref),
    lockedFiles: lock && ((ref: Ref) => lock!.filesOf(ref)),
  };
  const handlers = site && new ProcessHandlers({ ...site, onDiagnostic: diagnostics?.record });
  const programUnder = (manifest: Manifest | undefined, air: Air): Program =>
    new Program(gateway ? gateway.withServerTools(air, manifest!) : air);
  const bindings = [...read?.manifest.value.bindings.values() ?? []];
  const servers = handlers && (gateway || bindings.some(({ handler }) => handler.kind === "mcp"))
    ? new (await import("../platform/mcp/mcp_handlers.ts")).McpHandlers({ ...options, secrets }, handlers)
    : undefined;
  if (read) (servers ?? handlers)?.retain(read.manifest);

  const identities = options.identities === undefined ? undefined : new Identities(options.identities);
  const { wrapHandlers = (real): Handlers => real } = options;

  async function reread(): ReturnType<OpenHost["reread"]> {
    const { manifest, text } = await readManifest(files.manifest!, files.secrets);
    if (manifest.value.servers.size > 0 && !gateway) {
      throw wrongOptions("the manifest now has servers, and had none when Touba started", "start Touba again");
    }
    const nextLock = await checkLock(files, loaded, { manifest, text }, providerFile);
    const changed = { program: programUnder(manifest, loaded.air), isApproved: nextLock?.isApproved ?? false };
    function adopt(): void {
      lock = nextLock;
      // Runs on older programs share `bound`, so they too are held to the new manifest.
      Object.assign(host, changed).bound!.manifest = manifest;
      (servers ?? handlers)!.retain(manifest);
    }
    return { next: { ...host, ...changed, bound: { ...host.bound!, manifest } }, text, adopt };
  }

  const host: OpenHost = {
    program: programUnder(read?.manifest, loaded.air),
    programOf: (air) => programUnder(host.bound?.manifest, air),
    policyFiles: [files.manifest, gateway && pinsPath(read!.manifest), files.lock].filter((file) => file !== undefined),
    reread,
    airText,
    airDigest: await sha256(airText),
    openedAt,
    identities,
    currentCaller: (caller) => currentCaller(caller, secrets, identities),
    time: options.time ?? REAL_TIME,
    isApproved: lock?.isApproved ?? false,
    bound: read && handlers && { manifest: read.manifest, handlers: wrapHandlers(servers ?? handlers) },
    servers,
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
      await Promise.all([handlers?.close(), servers?.close(), typeof provider === "object" && provider.close()]);
      return diagnostics?.close() ?? [];
    },
  };
  return host;
}

interface Files extends Pick<ResolvedPlan, "manifest" | "secrets" | "lock" | "requireLock"> {
  program?: string | Air;
  provider?: string | DecisionProvider;
}

async function resolvePlan({ project, profile, runPlan }: HostOptions): Promise<ResolvedPlan | undefined> {
  if (project === undefined && runPlan === undefined) {
    if (profile === undefined) return undefined;
    throw wrongOptions("a profile belongs to a project", "name the project's folder with --project");
  }
  return await (await import("../platform/project/run_plan.ts")).resolveRunPlan({ project, profile, runPlan });
}

/** A plan names the reviewed files, so options may add to it and may not swap them. */
function chooseFiles(options: HostOptions, plan: ResolvedPlan | undefined): Files {
  if (plan && (options.program !== undefined || options.manifest !== undefined)) {
    throw wrongOptions("a run plan already names the program and the manifest", "give either, and not both");
  }
  if (plan?.requireLock && options.supplyChainLock !== undefined) {
    throw wrongOptions("this profile requires its own lock", "leave out --supply-chain-lock");
  }
  return {
    program: plan?.program ?? options.program ?? options.keptProgram,
    manifest: plan?.manifest ?? options.manifest,
    secrets: options.secrets ?? plan?.secrets,
    lock: options.supplyChainLock ?? plan?.lock,
    requireLock: Boolean(plan?.requireLock || options.requireSupplyChainLock),
    provider: options.provider ?? plan?.provider,
  };
}

/** A message may quote a key of the manifest, and a secret could have been pasted there. */
async function readManifest(file: string, profile: string | undefined): Promise<ReturnType<typeof loadManifest>> {
  try {
    const read = loadManifest(file);
    return { ...read, manifest: await withPatterns(read.manifest) };
  } catch (thrown) {
    throw thrown instanceof ToubaError ? maskError(openSecrets(profile).current().guard, thrown) : thrown;
  }
}

function noProgram(): never {
  throw wrongOptions("there is no program to run", "name a program, a project, a run plan, or a manifest with servers");
}

async function load(program: string | Air, lock?: string, kept?: Air): Promise<LoadedProgram> {
  if (typeof program !== "string") {
    const air = checkAir(program);
    return { air, text: serializeAir(air), files: [] };
  }
  try {
    return await loadProgram(program);
  } catch (thrown) {
    // A lock covers today's program with the rest, and cannot be checked without it.
    if (!kept || lock !== undefined || !(thrown instanceof ToubaError)) throw thrown;
    return { air: kept, text: serializeAir(kept), files: [program] };
  }
}

async function checkLock(
  { lock, requireLock, program }: Files,
  { text }: LoadedProgram,
  read: ReturnType<typeof loadManifest> | undefined,
  provider: string | undefined,
): Promise<Lock | undefined> {
  if (lock === undefined && !requireLock) return undefined;
  if (lock === undefined) {
    throw new ToubaError("SupplyChainLockRequired", "this run requires a supply-chain lock, and has none", {
      help: "name it with --supply-chain-lock; touba supply-chain generate writes one",
    });
  }
  if (!read) throw wrongOptions("a lock pins a manifest, and the run has none", "name it with --manifest");
  const { openLock } = await import("../platform/lock/open_lock.ts");
  const air = { file: typeof program === "string" ? program : "the AIR", text };
  return await openLock({
    path: lock,
    strict: requireLock,
    air,
    manifest: read.manifest,
    manifestText: read.text,
    provider,
  });
}

function absolute(...paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => path === undefined ? [] : absolutePath(path));
}

function wrongOptions(message: string, help: string): ToubaError {
  return new ToubaError("InvalidRunOptions", message, { help });
}
