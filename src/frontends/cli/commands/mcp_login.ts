import { SECRET_HANDLE } from "../../../core/air/refs.ts";
import { serversNamed } from "../../../core/authority/servers/servers_named.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { listenForCallback, logIn } from "../../../tooling/mcp/log_in.ts";
import { boundToServer } from "../../../tooling/mcp/survey_server.ts";
import { defineCommand, EXIT_CANCELLED, usageError } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, print } from "../terminal.ts";
import { readManifest, SERVER_FLAGS } from "./mcp_flags.ts";

const OPENERS: Record<string, string[]> = { darwin: ["open"], windows: ["rundll32", "url.dll,FileProtocolHandler"] };

export default defineCommand({
  operands: ["SERVER"],
  flags: {
    ...SERVER_FLAGS,
    "scope": { value: "SCOPE", repeats: true, help: "Scopes to ask for, besides those that the server names" },
    "client-id": { value: "ID", help: "A client that you registered, where the server registers none" },
    "client-secret": { value: "HANDLE", help: "The handle of that client's secret" },
    "client-metadata-url": { value: "URL", help: "A document that describes the client, where the server takes one" },
    "port": { value: "N", atLeast: 1, help: "The loopback port that the browser comes back to (default: any)" },
  },
  example: "touba mcp login wiki --manifest touba.manifest.json",
  async run([name], flags): Promise<number> {
    const { "client-id": id, "client-secret": handle } = flags;
    if (handle !== undefined && (id === undefined || !SECRET_HANDLE.test(handle))) {
      throw usageError(
        "--client-secret takes a handle, never a value, and goes with --client-id",
        "store the value with touba secret set",
      );
    }
    const manifest = readManifest(flags);
    const { handler } = serversNamed(manifest, [name])[0]![1];
    if (!("url" in handler) || handler.headers.keys().some((header) => header.toLowerCase() === "authorization")) {
      throw usageError(
        "that server has no login",
        "a login is for a server with a url, and with no Authorization header",
      );
    }
    const bound = boundToServer(manifest, name, { secretsProfile: flags.secrets, identity: flags.identity });
    const signal = onInterrupt();
    try {
      await using callback = listenForCallback(flags.port);
      const file = await logIn(bound, {
        callback,
        client: id === undefined ? undefined : { id, secret: handle },
        clientMetadataUrl: flags["client-metadata-url"],
        scope: flags.scope.join(" "),
        signal,
        onAddress(url): void {
          note(`To log in to ${name}, open this address in a browser on this machine:`);
          print(url.href);
          openBrowser(url);
        },
      });
      note(printableLine(`Logged in to ${name}. The tokens are in ${file}.`));
      return 0;
    } catch (thrown) {
      if (signal.aborted) return EXIT_CANCELLED;
      throw thrown;
    }
  },
});

/** Without a terminal, a browser is started only if `BROWSER` names one. */
function openBrowser({ href }: URL): void {
  const chosen = Deno.env.get("BROWSER");
  if (!chosen && !Deno.stderr.isTerminal()) return;
  const [command, ...args] = chosen ? [chosen] : OPENERS[Deno.build.os] ?? ["xdg-open"];
  try {
    new Deno.Command(command!, { args: [...args, href], stdin: "null", stdout: "null", stderr: "null" }).spawn()
      .unref();
  } catch {
    // The address has been printed, so the user can open it by hand.
  }
}
