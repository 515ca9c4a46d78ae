import { isIP } from "node:net";
import { ToubaError } from "../../../core/errors/touba_error.ts";

/**
 * Refuses a request that a page on another site made a browser send. With DNS rebinding such a page can point its own
 * name at this machine, so `Host` must be an IP address or one of `names`.
 */
export function checkOrigin({ hostname, host }: URL, origin: string | null, names: string[], publicUrls: URL[]): void {
  const isKnown = isIP(hostname.replace(/^\[|\]$/g, "")) !== 0 || names.includes(hostname) ||
    publicUrls.some((each) => each.hostname === hostname);
  if (!isKnown) throw notAllowed("Host");
  if (origin === null || URL.parse(origin)?.host === host) return;
  if (!publicUrls.some((each) => each.origin === origin)) throw notAllowed("Origin");
}

function notAllowed(header: string): ToubaError {
  return new ToubaError("OriginNotAllowed", `the request's ${header} is not one of this server's`, {
    help: "use the server's own address; its operator names others with --public-url",
  });
}
