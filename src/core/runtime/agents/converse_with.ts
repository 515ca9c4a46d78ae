import type { DecisionContext, DecisionProvider, DecisionRequest, Observation } from "../../../../sdk/wire.ts";
import type { Conversation } from "../ports/provider.ts";

/** How many of the latest observations each request has its own copy of. Copying them all would be quadratic. */
const FRESH_COPIES = 16;

/** Adapts a provider function. It gets a copy of each request, so changing one cannot affect later requests. */
export function converseWith(provider: DecisionProvider): Conversation {
  let copies: Observation[] = [];
  return {
    decide({ observations, ...rest }: DecisionRequest, context: DecisionContext): unknown {
      const firstFresh = Math.min(copies.length, Math.max(0, observations.length - FRESH_COPIES));
      const [copy, fresh] = structuredClone([rest, observations.slice(firstFresh)] as const);
      copies = copies.slice(0, firstFresh).concat(fresh);
      return provider({ ...copy, observations: [...copies] }, context);
    },
    end(): void {},
  };
}
