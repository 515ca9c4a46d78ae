const FIRST_PAUSE_MS = 1;
const MAX_PAUSE_MS = 50;

/**
 * Calls `then` when this Worker has nothing left to do, which is when a script would exit. A Worker never exits by
 * itself, because its first operation waits for messages for ever, so that operation is left out of the count. This
 * uses Deno's internals; the tests of handlers that use no SDK will fail if an upgrade changes them.
 */
export function whenIdle(then: () => void): void {
  const { core } = Reflect.get(Deno, Reflect.get(Deno, "internal"));
  const waitForMessages = { [core.promiseIdSymbol]: 0 };
  function checkAfter(pause: number): void {
    Deno.unrefTimer(setTimeout(() => {
      core.unrefOpPromise(waitForMessages);
      const isBusy = core.eventLoopHasMoreWork();
      core.refOpPromise(waitForMessages);
      if (isBusy) checkAfter(Math.min(pause + 1, MAX_PAUSE_MS));
      else then();
    }, pause));
  }
  checkAfter(FIRST_PAUSE_MS);
}
