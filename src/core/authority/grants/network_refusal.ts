import { ToubaError } from "../../errors/touba_error.ts";

/** Each `cause` completes a sentence that begins with the host's name. */
const REASONS = {
  no_grant: {
    cause: "is out of reach, since the tool has no network",
    help: "if it should reach it, add network to the tool's requires and the binding's grants, and list it in " +
      "sandbox.network_hosts",
  },
  not_listed: {
    cause: "is not in sandbox.network_hosts",
    help: "if it should reach that host, add it to sandbox.network_hosts",
  },
  awaiting_approval: {
    cause: "waits for a person's approval, so repeat this call later",
    help: "decide in the console or with touba runs approve, then make the call again",
  },
  not_approved: {
    cause: "was not approved",
    help: "if it should reach that host, add it to sandbox.network_hosts",
  },
  too_many_questions: {
    cause: "was not put to a person, since too many hosts have been already",
    help: "decide those that wait, or add the host to sandbox.network_hosts",
  },
  console: {
    cause: "is the console, where a person decides",
    help: "open the console in a browser outside the sandbox",
  },
  nobody_to_ask: {
    cause: "is not in sandbox.network_hosts, and there is nobody to ask",
    help: "if it should reach that host, add it to sandbox.network_hosts",
  },
  private_address: {
    cause: "resolves to a loopback, link-local or private address",
    help: "if that is meant, list the address too in sandbox.network_hosts",
  },
  request_not_allowed: {
    cause: "was to get a brokered secret in a request that its entry does not allow",
    help: "if it should, add the method and path to the entry's requests in brokered_secrets",
  },
  secret_unavailable: {
    cause: "was to get a brokered secret that is revoked, expired, unset or unfit for a header",
    help: "see which with: touba secret check",
  },
  untrusted_certificate: {
    cause: "showed a certificate that Touba does not trust",
    help: "if its authority is your own, name that certificate in Touba's NODE_EXTRA_CA_CERTS",
  },
  secret_in_response: {
    cause: "sent a brokered secret back in its response",
    help: "keep the handler from the request that echoes it, with requests in brokered_secrets",
  },
  unreadable_response: {
    cause: "answered in a compression that Touba cannot read, and so cannot scan",
    help: "have it answer in gzip, deflate, br or zstd, or with none",
  },
  websocket: {
    cause: "gets a brokered secret, and Touba does not broker a WebSocket",
    help: "use plain requests, or take the secret out of brokered_secrets so that the handler holds it",
  },
} as const;

/** A handler's connection or request that Touba refused. */
export interface NetworkRefusal {
  /** `host` or `host:port`. It is withheld when the handler may have written a secret into it. */
  host: string | undefined;
  reason: keyof typeof REASONS;
  /** The approval that it waits for. */
  pending?: { run_id: string; approval_id: string };
}

/** The answer to a question about an unlisted host. An approval for `once` lasts until the call ends. */
export type HostAnswer = "once" | "remembered" | Omit<NetworkRefusal, "host">;

const MAX_NAMED = 3;

export function describeRefusal({ host = "a host whose name is withheld", reason }: NetworkRefusal): string {
  return `${host} ${REASONS[reason].cause}`;
}

/** Adds the network refusals to a failure's message, since libraries hide them behind their own errors or a timeout. */
export function withRefusals(error: ToubaError, refusals: NetworkRefusal[]): ToubaError {
  const [first] = refusals;
  if (!first) return error;
  const causes = refusals.slice(0, MAX_NAMED).map(describeRefusal).join("; ");
  const isExplained = error.code === "ToolHandlerSandboxAccessDenied";
  return new ToubaError(error.code, `${error.message} (refused during the call: ${causes})`, {
    help: isExplained ? error.help : REASONS[first.reason].help,
    place: error.place,
    facts: error.facts,
  });
}
