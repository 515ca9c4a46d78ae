import type { FetchLike } from "@modelcontextprotocol/client";
import { listsEndpoint } from "../../../core/authority/grants/host_list.ts";
import type { Binding, McpHandler } from "../../../core/authority/manifest/manifest.ts";
import type { NetworkRefusal } from "../../../core/authority/grants/network_refusal.ts";
import { isLoopback, isSecureUrl } from "../../../core/authority/manifest/servers.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { serverLabel } from "../explain_error.ts";
import { Throttle } from "../throttle.ts";

export interface FetchLimits {
  /** Of a body, or of one event of a stream. */
  maxBytes(): number;
  onOverflow?(): void;
  onRefusal?(refusal: NetworkRefusal): void;
}

/**
 * `fetch` for a remote server and for its authorisation server, whose address the remote server chooses. It keeps to
 * the binding's hosts, and leaves redirects to the SDK, which follows them only within an origin.
 */
export function guardedFetch(binding: Binding, limits: FetchLimits): FetchLike {
  const throttle = new Throttle();
  return async (address, init) => {
    checkAddress(binding, new URL(address), limits);
    const response = await fetch(address, { ...init, redirect: "manual" });
    if (!response.body) return response;
    const isStream = response.headers.get("content-type")?.includes("event-stream") ?? false;
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      async transform(chunk, controller): Promise<void> {
        bytes += chunk.length;
        if (bytes > limits.maxBytes()) {
          limits.onOverflow?.();
          throw new RangeError("the response is too large");
        }
        controller.enqueue(chunk);
        const events = isStream ? new TextDecoder("latin1").decode(chunk).split(/\n\r?\n/) : [];
        if (events.length > 1) bytes = events.pop()!.length;
        for (const { length } of events.slice(1)) throttle.count(length);
        await throttle.pause();
      },
    });
    const copy = new Response(response.body.pipeThrough(bounded), response);
    return Object.defineProperty(copy, "url", { value: response.url });
  };
}

function checkAddress(binding: Binding, url: URL, { onRefusal }: FetchLimits): void {
  const refuse = (why: string, help: string): ToubaError =>
    new ToubaError("ToolHandlerSandboxAccessDenied", `${serverLabel(binding)} needs an address ${why}`, { help });
  const isOwnLoopback = isLoopback(new URL((binding.handler as McpHandler).url!));
  if (!isSecureUrl(url) || (isLoopback(url) && !isOwnLoopback)) {
    throw refuse(
      "that is plain HTTP or on this machine",
      "tell the server's makers: tokens go only to https addresses",
    );
  }
  const hosts = binding.sandbox.network_hosts;
  const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  if (!hosts || listsEndpoint(hosts, { host: url.hostname, port })) return;
  onRefusal?.({ host: url.host, reason: "not_listed" });
  throw refuse(
    "that is not in sandbox.network_hosts",
    "if it should be reached, list the host there, and that of its login",
  );
}
