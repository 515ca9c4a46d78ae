import { parseJson } from "./loose_json.ts";
import { ToubaProviderError } from "./provider_error.ts";
import { errorIn, isBrokenOff, ServiceError } from "./service_error.ts";

const MAX_REPLY_BYTES = 16 * 1024 * 1024;

/** Posts one request, and gives its parsed reply unless that is an error. */
export async function postJson(url: URL, key: string | null, body: unknown, signal: AbortSignal): Promise<unknown> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...(key !== null && { authorization: `Bearer ${key}` }) },
      body: JSON.stringify(body),
      // Redirects are not followed, so that the key and the agent's data go only to this address.
      redirect: "manual",
      signal,
    });
    text = await readBounded(response);
  } catch (thrown) {
    if (thrown instanceof ToubaProviderError) throw thrown;
    throw ServiceError.transient(`the model's service at ${url.origin} cannot be reached`);
  }
  const json = parseJson(text);
  if (json === undefined && isBrokenOff(response.status, text)) throw ServiceError.brokenOff();
  if (response.status === 200 && !errorIn(json)) return json;
  throw ServiceError.of(response.status, response.headers, json);
}

async function readBounded(response: Response): Promise<string> {
  let bytes = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller): void {
      bytes += chunk.length;
      if (bytes <= MAX_REPLY_BYTES) controller.enqueue(chunk);
      else controller.error(new ToubaProviderError(`the service's reply is over ${MAX_REPLY_BYTES / 2 ** 20} MiB`));
    },
  });
  return await new Response(response.body?.pipeThrough(bounded)).text();
}
