import { LOGS_VARIABLE } from "../../../sdk/frames.ts";
import { effectivePermissions } from "../../core/authority/grants/permissions.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { Egress, type EgressOptions } from "../egress/egress.ts";
import { Deadline } from "../sandbox/deadline.ts";
import { lastingHome } from "../sandbox/homes.ts";
import { limitsOf } from "../sandbox/limits_of.ts";
import { MaskKeeper } from "../sandbox/mask_keeper.ts";
import type { Masks } from "../sandbox/masks.ts";
import { restoreOwnFiles } from "../sandbox/own_files.ts";
import { type Bound, sandboxOf } from "../sandbox/plan_sandbox.ts";
import { type ClientLaunch, planLaunch } from "../sandbox/plan_launch.ts";
import { type ProcessCommand, ProcessGroup } from "../sandbox/process_group.ts";
import { TemporaryFolder } from "../sandbox/temporary_folder.ts";
import { cannotStart, relayFailed } from "./explain_ending.ts";
import type { ProcessLog } from "./handler_logs.ts";
import { RefusalFeed } from "./refusal_feed.ts";

export interface SpawnOptions {
  /** Environment variables that Touba itself sets for the process. */
  variables?: Record<string, string>;
  /** Gives it what `npx` and its like need in order to start: a PATH, and the home that it has for this identity. */
  homeFor?: { name: string; identity: string };
  /**
   * Present for a client. It makes no tool calls through which refused hosts could be reported, so it listens itself.
   */
  client?: ClientLaunch & Pick<EgressOptions, "onReached" | "isBarred"> & { listen(refusals: RefusalFeed): void };
}

const RELAY_TIMEOUT_MS = 30_000;

interface Parts {
  bound: Bound;
  held: Record<string, string>;
  masks: Masks | undefined;
  refusals: RefusalFeed;
  log: ProcessLog | undefined;
}

/** A binding's process, whether it is a handler or an MCP server, with its sandbox and its way to the network. */
export class BoundProcess extends ProcessGroup {
  readonly refusals: RefusalFeed;
  /** Present when `--handler-logs` covers the binding. */
  readonly log: ProcessLog | undefined;
  /** Present for a client whose back end can lose a mask. */
  readonly keeper: MaskKeeper | undefined;
  readonly #parts: Parts;

  private constructor(command: ProcessCommand, parts: Parts) {
    super({ ...command, limits: limitsOf(parts.bound) });
    this.#parts = parts;
    this.refusals = parts.refusals;
    this.log = parts.log;
    if (parts.bound.binding.client === undefined || !sandboxOf(parts.bound)?.losesMasks) return;
    // The last wrapper is the sandbox's first process, so it is inside the sandbox's mounts.
    this.keeper = new MaskKeeper(parts.masks!, this.pid, command.wrappers! - 1);
  }

  /** Throws only a `ToubaError`, and then leaves nothing behind. */
  static async start(bound: Bound, secrets: Record<string, string>, options: SpawnOptions = {}): Promise<BoundProcess> {
    const { tool, binding } = bound;
    const held = Object.fromEntries(Object.entries(secrets).filter(([name]) => !binding.brokered_secrets.has(name)));
    const refusals = new RefusalFeed(Object.values(held));
    options.client?.listen(refusals);
    let scratch: TemporaryFolder | undefined;
    let masks: Masks | undefined;
    let egress: Egress | undefined;
    const cleanUp = (): void => [scratch, egress, masks].forEach((each) => each?.close());
    try {
      const log = bound.logs?.(binding)
        ? new (await import("./handler_logs.ts")).ProcessLog(
          tool.ref,
          bound.secrets.current(bound.identity).guard,
          Object.values(held),
        )
        : undefined;
      const sandbox = sandboxOf(bound);
      if (needsEgress(bound)) {
        egress = await (await import("../egress/egress.ts")).Egress.open(bound, {
          route: sandbox?.route ?? "proxy",
          report: (refusal) => refusals.report(refusal),
          ask: (target) => refusals.ask(target),
          onReached: options.client?.onReached,
          isBarred: options.client?.isBarred,
        });
      }
      if (binding.handler.command === "deno" || egress) await restoreOwnFiles();
      const { homeFor } = options;
      const home = homeFor && await lastingHome(bound.manifest, homeFor.name, homeFor.identity);
      if (homeFor && !sandbox) scratch = new TemporaryFolder("touba-mcp-");
      const launch = planLaunch(bound, {
        secrets: { ...held, ...egress?.placeholders },
        variables: { ...options.variables, ...log && { [LOGS_VARIABLE]: "1" } },
        defaults: homeFor ? homeVariables(scratch?.path, home) : {},
        home,
        route: egress?.route,
        client: options.client,
      });
      masks = launch.masks;
      await egress?.ready();
      await bound.checkCode?.(tool.ref);
      const process = new BoundProcess(launch, { bound, held, masks, refusals, log });
      process.exited.then(() => (process.keeper?.close(), cleanUp()));
      if (egress?.relayIsUp) await process.#awaitRelay(egress.relayIsUp);
      return process;
    } catch (thrown) {
      cleanUp();
      throw thrown instanceof ToubaError ? thrown : cannotStart(bound, thrown);
    }
  }

  /** None of the handler's code has run yet, so any output of a failed start comes from the relay or the sandbox. */
  async #awaitRelay(relayIsUp: Promise<void>): Promise<void> {
    const deadline = new Deadline(RELAY_TIMEOUT_MS, () => this.kill());
    const status = await Promise.race([relayIsUp, this.exited]).finally(() => deadline.clear());
    if (!status) return;
    // A client's sandbox shares Touba's streams, and has already printed the reason.
    if (this.#parts.bound.binding.client) return;
    const stderr: Uint8Array<ArrayBuffer>[] = [];
    await this.drain({ stdout() {}, stderr: (chunk) => void stderr.push(chunk.slice()) });
    throw relayFailed(this.#parts.bound, status, await new Blob(stderr).text());
  }

  get masks(): Masks | undefined {
    return this.#parts.masks;
  }

  /** Whether it may serve a call now. It may not if its secrets have changed, or its sandbox's masks were lost. */
  isFit(secrets: Record<string, string>): boolean {
    const { held, masks } = this.#parts;
    for (const handle in held) if (held[handle] !== secrets[handle]) return false;
    return masks?.areIntact ?? true;
  }

  /**
   * Rejects if the locked code has changed. Call it after the process has loaded, since it may have read changed code.
   */
  checkCode(): Promise<void> | undefined {
    const { checkCode, tool } = this.#parts.bound;
    return checkCode?.(tool.ref);
  }
}

/** Touba proxies a handler's connections to enforce a host list under the OS sandbox, or to add a brokered secret. */
function needsEgress({ tool, binding }: Bound): boolean {
  const { layers, network_hosts: hosts, asksOfOtherHosts } = effectivePermissions(tool, binding);
  const isListed = layers.includes("os") && hosts !== "any" &&
    (hosts.length > 0 || asksOfOtherHosts || binding.client !== undefined);
  return isListed || tool.secrets.some((handle) => binding.brokered_secrets.has(handle));
}

/** The OS sandbox sets these by itself, so only a process outside it has a `scratch` folder. */
function homeVariables(scratch: string | undefined, home: string | undefined = scratch): Record<string, string> {
  const PATH = Deno.env.get("PATH") ?? "";
  if (!scratch || !home) return { PATH };
  if (Deno.build.os !== "windows") return { PATH, HOME: home, TMPDIR: scratch };
  return { PATH, HOME: home, USERPROFILE: home, APPDATA: home, LOCALAPPDATA: home, TEMP: scratch };
}
