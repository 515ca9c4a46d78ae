import { Folder, type StartOptions } from "../support/touba.ts";

export const TOKEN = "tb_server_token_5Hq8Zr";

export interface Ask {
  body?: unknown;
  /** `null` sends no token. */
  token?: string | null;
  headers?: Record<string, string>;
}

/** A `touba serve` on a free loopback port. Declare it with `await using`, and it is gone afterwards. */
export class RunningServer {
  log = "";
  readonly exited: Promise<Deno.CommandStatus>;
  #hasExited = false;

  private constructor(readonly child: Deno.ChildProcess, public url = "") {
    const logged = (async () => {
      for await (const text of child.stderr.pipeThrough(new TextDecoderStream())) this.log += text;
    })();
    this.exited = child.status.then(async (status) => {
      this.#hasExited = true;
      await logged;
      return status;
    });
  }

  static async start(
    folder: Folder,
    args: string[],
    { env, hasToken = true }: StartOptions & { hasToken?: boolean } = {},
  ): Promise<RunningServer> {
    const flags = ["--port", "0", ...hasToken ? ["--auth-token-env", "SERVER_TOKEN"] : []];
    const server = new RunningServer(
      folder.start(["serve", ...args, ...flags], { env: { SERVER_TOKEN: TOKEN, ...env } }),
    );
    let printed = "";
    for await (const text of server.child.stdout.pipeThrough(new TextDecoderStream())) {
      server.url = (printed += text).match(/^listening on (http:\S+)\n/)?.[1] ?? "";
      if (server.url) return server;
    }
    await server.exited;
    throw new Error(`the server did not start:\n${server.log}`);
  }

  /** A string or bytes go as they are, anything else as JSON. */
  fetch(method: string, path: string, { body, token = TOKEN, headers }: Ask = {}): Promise<Response> {
    const isRaw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
    return fetch(this.url + path, {
      method,
      headers: { ...token !== null && { authorization: `Bearer ${token}` }, ...headers },
      body: isRaw ? body as BodyInit : JSON.stringify(body),
    });
  }

  async ask(method: string, path: string, ask?: Ask) {
    const response = await this.fetch(method, path, ask);
    const text = await response.text();
    // An answer of /mcp that takes a while comes as the last event of a stream.
    const isStream = response.headers.get("content-type")?.includes("event-stream");
    const body = isStream ? text.match(/(?<=^data: ).*/gm)?.at(-1) : text;
    const json = body ? JSON.parse(body) : undefined;
    return { status: response.status, headers: response.headers, text, json, code: json?.error?.code };
  }

  async get(path: string) {
    return (await this.ask("GET", path)).json;
  }

  post(path: string, body?: unknown, ask?: Ask) {
    return this.ask("POST", path, { body, ...ask });
  }

  stop(signal: Deno.Signal): Promise<Deno.CommandStatus> {
    if (!this.#hasExited) this.child.kill(signal);
    return this.exited;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop("SIGKILL");
  }
}
