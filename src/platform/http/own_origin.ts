/** The origin at which a request's sender reaches this server. Behind a proxy, the request's own URL does not say. */
export function ownOrigin(requested: URL, publicUrls: URL[]): string {
  return (publicUrls.find(({ host }) => host === requested.host) ?? publicUrls[0] ?? requested).origin;
}
