import type { DecisionProvider } from "../../../../sdk/wire.ts";
import type { Ref } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Endpoint } from "../../authority/grants/host_list.ts";
import type { HostAnswer } from "../../authority/grants/network_refusal.ts";
import type { Manifest } from "../../authority/manifest/manifest.ts";
import type { Caller } from "../../authority/request.ts";
import type { Dispatch, Handlers } from "./handlers.ts";
import type { ProviderModule } from "./provider.ts";
import type { Secrets } from "./secrets.ts";

/** The call during which a process tries to connect to a host. */
export type ReachingCall = Pick<Dispatch, "caller" | "tool" | "args" | "binding" | "request" | "client" | "signal">;

/** What all runs of one program share. */
export interface Host {
  program: Program;
  /** Set when the run uses an older program. This is the current one, which the handlers and the manifest now match. */
  todaysProgram?: Program;
  airDigest: string;
  /** Absent when no manifest was given, and then every tool call is refused. */
  bound?: { manifest: Manifest; handlers: Handlers };
  secrets: Secrets;
  /** A caller that signed in, as the identities stand now. `undefined` once it or its token has been withdrawn. */
  currentCaller?(caller: Caller): Caller | undefined;
  /** Asks a person whether a call's process may connect to a host. Absent where there is no journal to wait in. */
  askAboutHost?(call: ReachingCall, endpoint: Required<Endpoint>, hasEnded: () => boolean): Promise<HostAnswer>;
  /** Rejects when a handler's files no longer match the supply-chain lock. */
  lock?: { check(toolRef: Ref): Promise<void> | undefined };
  provider?: DecisionProvider | ProviderModule;
  providerTimeoutMs?: number;
}
