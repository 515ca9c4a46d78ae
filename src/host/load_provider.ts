import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { DecisionProvider } from "../../sdk/wire.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { readText } from "../files/read_text.ts";

/** Imports a provider when an agent first needs it. It is trusted code, and runs with Touba's own permissions. */
export function lazyProvider(path: string): DecisionProvider {
  // A wrong path is reported before the run starts, and not halfway through it.
  readText(path);
  let loading: Promise<DecisionProvider> | undefined;
  return async (request, context) => await (await (loading ??= load(path)))(request, context);
}

async function load(path: string): Promise<DecisionProvider> {
  const module = await import(pathToFileURL(resolve(path)).href).catch((thrown: unknown) => {
    throw unusable(`${path} did not load: it threw ${thrown instanceof Error ? thrown.name : typeof thrown}`);
  });
  const provider = module.decideAgentCapability ?? module.default?.decideAgentCapability ?? module.default;
  if (typeof provider === "function") return provider;
  throw unusable(`${path} exports no function, as decideAgentCapability or by default`);
}

function unusable(message: string): ToubaError {
  return new ToubaError("AgentDecisionProviderUnavailable", message, { help: "mend the module, then resume the run" });
}
