import type { DecisionProvider } from "../../../../sdk/wire.ts";
import type { Ref } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Manifest } from "../../authority/manifest/manifest.ts";
import type { Handlers } from "./handlers.ts";
import type { ProviderModule } from "./provider.ts";
import type { Secrets } from "./secrets.ts";

/** What all runs of one program share. */
export interface Host {
  program: Program;
  airDigest: string;
  /** Absent when no manifest was given, and then every tool call is refused. */
  bound?: { manifest: Manifest; handlers: Handlers };
  secrets: Secrets;
  /** A text's digest in hex. The web's own goes by another thread, which costs a write more than the hashing. */
  sha256?(text: string): string | Promise<string>;
  /** Rejects when a handler's files no longer match the supply-chain lock. */
  lock?: { check(toolRef: Ref): Promise<void> | undefined };
  provider?: DecisionProvider | ProviderModule;
  providerTimeoutMs?: number;
}
