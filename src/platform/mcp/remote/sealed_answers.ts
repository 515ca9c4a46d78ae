/**
 * The SDK's transports round long integers, and drop an answer that is written loosely, as with `"error": null`. So each
 * answer's text is sealed in a stand-in that they accept, and is read once it has come through them.
 */

import type { FetchLike } from "@modelcontextprotocol/client";
import { asText } from "../../../core/json/as_text.ts";
import { parseExact } from "../../../core/json/long_integer.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import { isMessage, type Message, objectOf, ownId, type RequestId } from "../protocol.ts";

const SEALED = "touba/sealed";
const STREAM = "text/event-stream";

export function withSealedAnswers(send: FetchLike): FetchLike {
  return async (url, init) => {
    const response = await send(url, init);
    if (response.status !== 200 || !response.body) return response;
    const type = response.headers.get("content-type")?.toLowerCase() ?? "";
    const rewritten = (body: BodyInit, as: string): Response => {
      const copy = new Response(body, response);
      copy.headers.set("content-type", as);
      return Object.defineProperty(copy, "url", { value: response.url });
    };
    if (init?.method !== "POST") {
      if (type.startsWith(STREAM)) return rewritten(sealEvents(response.body), STREAM);
      if (init?.method !== "GET" || !/html|json/.test(type)) return response;
      // The SDK would take a web page for a stream that has dropped, and ask for it again every second.
      await response.body.cancel();
      return new Response(null, { status: 405 });
    }
    const { id, method } = objectOf(parseJson(asText(init.body))) as Partial<Message>;
    if (method === undefined || id === undefined || id === null) return response;
    if (type.startsWith(STREAM)) return rewritten(sealEvents(response.body, id), STREAM);
    const text = await response.text();
    if (/^\s*(event|data|id|retry)?:/.test(text)) return rewritten(sealEvents(new Response(text).body!, id), STREAM);
    const batch = /^\s*\[/.test(text) && parseJson(text) ? parseExact(text) as unknown[] : undefined;
    const texts = batch?.map((each) => JSON.stringify(each)) ?? [text];
    const sealed = texts.map((each) => seal(each, id));
    // The SDK fails a request whose response is of another type. Otherwise it would wait out its time.
    if (!sealed.some((each) => each?.id === id)) return rewritten("", "text/plain");
    return rewritten(JSON.stringify(sealed.map((each, at) => each ?? parseJson(texts[at]!))), "application/json");
  };
}

/** The message that a stand-in holds, with its text. Any other message is given back. */
export function unseal(message: Message): [message: Message, text?: string] {
  const text = objectOf(message.result)[SEALED];
  const inner = typeof text === "string" ? parseJson(text) : undefined;
  return isMessage(inner) ? [{ ...inner, id: message.id }, text as string] : [message];
}

/** A stand-in, if `text` is an answer. One that has no id answers `asked`, the request whose response holds it. */
function seal(text: string, asked?: RequestId): Message | undefined {
  const message = parseJson(text);
  if (!isMessage(message) || message.method !== undefined) return undefined;
  const id = ownId(message.id) ?? asked;
  return id === undefined ? undefined : { jsonrpc: "2.0", id, result: { [SEALED]: text } };
}

function sealEvents(body: NonNullable<Response["body"]>, asked?: RequestId): ReadableStream<Uint8Array> {
  let [partLine, endedInReturn] = ["", false];
  const data: string[] = [];

  function take(line: string): string {
    if (line.startsWith("data:")) {
      data.push(line);
      return "";
    }
    if (line !== "") return `${line}\n`;
    const event = sealedEvent() ?? [...data, "\n"].join("\n");
    data.length = 0;
    return event;
  }

  function sealedEvent(): string | undefined {
    const sealed = seal(data.map((line) => line.slice("data:".length)).join("\n"), asked);
    return sealed && `data: ${JSON.stringify(sealed)}\n\n`;
  }

  const events = new TransformStream<string, string>({
    transform(chunk, controller): void {
      const lines = (endedInReturn ? chunk.replace(/^\n/, "") : chunk).split(/\r\n|\r|\n/);
      endedInReturn = chunk.endsWith("\r");
      lines[0] = partLine + lines[0];
      partLine = lines.pop()!;
      controller.enqueue(lines.map(take).join(""));
    },
    /** A last event that lacks its blank line counts only if it is a whole answer. */
    flush(controller): void {
      if (partLine.startsWith("data:")) data.push(partLine);
      controller.enqueue(sealedEvent() ?? "");
    },
  });
  return body.pipeThrough(new TextDecoderStream()).pipeThrough(events).pipeThrough(new TextEncoderStream());
}
