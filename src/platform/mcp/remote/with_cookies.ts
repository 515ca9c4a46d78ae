import type { FetchLike } from "@modelcontextprotocol/client";
import type { CookieJar } from "tough-cookie";

/** Wraps `send` with its own cookie jar, since a load balancer may use a cookie to tie a session to one replica. */
export function withCookies(send: FetchLike): FetchLike {
  let jar: Promise<CookieJar> | undefined;
  return async (url, init) => {
    const headers = new Headers(init?.headers);
    const cookies = await (await jar)?.getCookieString(String(url));
    if (cookies) headers.set("cookie", [headers.get("cookie") ?? [], cookies].flat().join("; "));
    const response = await send(url, { ...init, headers });
    for (const cookie of response.headers.getSetCookie()) {
      // The library carries the list of public suffixes, so only a server that sets a cookie pays for loading it.
      jar ??= import("tough-cookie").then(({ CookieJar }) => new CookieJar());
      await (await jar).setCookie(cookie, String(url), { ignoreError: true });
    }
    return response;
  };
}
