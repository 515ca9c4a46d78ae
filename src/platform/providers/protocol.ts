/** What Touba and a provider's process say to each other. Touba writes lines to its stdin, and it answers in frames. */
import type { DecisionProvider, DecisionRequest } from "../../../sdk/wire.ts";

/** The keys of a request that changed since the conversation's last step. `observations` has only the new ones. */
export type RequestChange = Partial<DecisionRequest> & Pick<DecisionRequest, "observations">;

export type Loaded = Pick<DecisionProvider, "recovery" | "plainJson"> | { failure: string };

/** `json` is absent if the decision cannot be written as JSON. */
export type ProviderReply = { json?: string } | { thrown: { name: string; message: string } };

export type ProviderMethods = {
  /** `path` is the module's name in error messages. */
  load(url: string, path: string): Promise<Loaded>;
  decide(conversation: number, change: RequestChange, secrets: Record<string, string>): Promise<ProviderReply>;
  /** Aborts the signal of the conversation's decision, if one is under way, and forgets the conversation. */
  end(conversation: number): Promise<void>;
};
