/** The origin at which the sender of a request knows this server. Behind a proxy, the request's own does not say. */
export function ownOrigin(requested: URL, publicUrls: URL[]): string {
  return (publicUrls.find(({ host }) => host === requested.host) ?? publicUrls[0] ?? requested).origin;
}
