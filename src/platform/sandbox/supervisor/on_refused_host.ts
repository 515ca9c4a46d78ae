/**
 * Calls `listener` with each host that Deno denies to this thread, before a library can catch the error and hide it. It
 * works by replacing the superclass of `NotCapable`, whose constructor every such error goes through.
 */
export function onRefusedHost(listener: (host: string) => void): void {
  class Observed extends Error {
    constructor(message: string, options?: ErrorOptions) {
      super(message, options);
      const [, host] = /^Requires net access to "([^"\n]{1,300})"/.exec(message) ?? [];
      if (host) listener(host);
    }
  }
  Object.setPrototypeOf(Deno.errors.NotCapable, Observed);
}
