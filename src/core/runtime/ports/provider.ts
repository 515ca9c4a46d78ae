import type { DecisionContext, DecisionProvider, DecisionRequest } from "../../../../sdk/wire.ts";

/** A provider's module, which is loaded only when an agent first needs it. */
export interface ProviderModule {
  /** Gives the same provider for as long as that one works, and a fresh one after it has crashed or hung. */
  load(signal: AbortSignal): Promise<LoadedProvider>;
}

export interface LoadedProvider extends Pick<DecisionProvider, "recovery" | "plainJson"> {
  startConversation(): Conversation;
}

/** The exchange with a provider during one invocation of an agent. */
export interface Conversation {
  /** Each request repeats the observations of the one before it. The reply is not yet checked. */
  decide(request: DecisionRequest, context: DecisionContext): unknown;
  end(): void;
}
