/** How each kind of sender signs a delivery. All use HMAC-SHA256 over some of its headers and then its exact body. */
import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { invalidRequest, parseBody } from "../http/read_body.ts";

const VALID_SECONDS = 5 * 60;
const DAY_MS = 24 * 60 * 60 * 1000;

/** What a request's signature headers say, before any of it is verified. */
interface Claim {
  /** A sender that is changing its key signs with both. */
  signatures: Uint8Array[];
  /** What is signed before the body. */
  prefix: string;
  timestamp?: string;
  /** Comes only from what is signed, or a captured delivery could be sent again as a new event. */
  eventId(body: Uint8Array): string;
}

export interface WebhookScheme {
  /** The headers that a delivery must have, each with the pattern that its value must match. */
  headers: Record<string, { form: RegExp; description: string; alias?: string }>;
  /** Takes the values of `headers`, in order. */
  claim(values: string[], request: Request): Claim;
  /** The bytes of a key, or `undefined` if the sender issues no such key. */
  keyBytes?(key: string): Uint8Array | undefined;
  /** How long an event's id is kept after its last delivery: longer than its sender goes on retrying. */
  keepMs: number;
  /** What to check when a signature does not match. */
  help: string;
}

const TIMESTAMP = { form: /^\d{1,15}$/, description: "whole seconds since 1970" };
const EVENT_ID = { form: /^[ -~]{1,255}$/, description: "1 to 255 ASCII characters that name the event" };

export const WEBHOOK_SCHEMES = {
  touba: {
    headers: {
      "x-touba-signature": { form: /^v1=[0-9a-fA-F]{64}$/, description: "v1= and 64 hex digits" },
      "x-touba-timestamp": TIMESTAMP,
      "x-touba-event-id": EVENT_ID,
    },
    claim([signature, timestamp, id], { method, url }): Claim {
      // The target is taken as it was sent, because `URL` would escape some characters that the sender signed
      // unescaped.
      const target = url.replace(/^\w+:\/\/[^/]*/, "");
      const prefix = ["touba-webhook-v1", timestamp, id, method, target].map((line) => `${line}\n`).join("");
      return {
        signatures: [Uint8Array.fromHex(signature!.slice("v1=".length))],
        prefix,
        timestamp,
        eventId: () => id!,
      };
    },
    keepMs: DAY_MS,
    help: "sign the five lines and then the body's exact bytes, with the trigger's key",
  },

  /** GitHub signs neither a time nor its delivery id, so an event is identified by its body and remembered for good. */
  github: {
    headers: { "x-hub-signature-256": { form: /^sha256=[0-9a-fA-F]{64}$/, description: "sha256= and 64 hex digits" } },
    claim: ([signature]) => ({
      signatures: [Uint8Array.fromHex(signature!.slice("sha256=".length))],
      prefix: "",
      eventId: (body) => createHash("sha256").update(body).digest("hex"),
    }),
    keepMs: Infinity,
    help: "give the webhook on GitHub the same secret as the trigger, and let no proxy change the body",
  },

  stripe: {
    headers: { "stripe-signature": { form: /(^|,)t=\d{1,15}(,|$)/, description: "t=SECONDS,v1=HEX" } },
    claim([header]): Claim {
      const timestamp = /(?:^|,)t=(\d{1,15})(?:,|$)/.exec(header!)![1];
      const signatures = [...header!.matchAll(/(?:^|,)v1=([0-9a-fA-F]{64})/g)].map(([, hex]) =>
        Uint8Array.fromHex(hex!)
      );
      return { signatures, prefix: `${timestamp}.`, timestamp, eventId: idInBody };
    },
    keepMs: 31 * DAY_MS,
    help: "use this endpoint's own signing secret, whsec_ included, and let no proxy change the body",
  },

  standard_webhooks: {
    headers: {
      "webhook-signature": { form: /\S/, description: "v1, and a signature in base64", alias: "svix-signature" },
      "webhook-timestamp": { ...TIMESTAMP, alias: "svix-timestamp" },
      "webhook-id": { ...EVENT_ID, alias: "svix-id" },
    },
    claim: ([header, timestamp, id]) => ({
      signatures: [...header!.matchAll(/(?:^| )v1,([A-Za-z0-9+/]{43})/g)].map(([, text]) =>
        Uint8Array.fromBase64(text!)
      ),
      prefix: `${id}.${timestamp}.`,
      timestamp,
      eventId: () => id!,
    }),
    keyBytes(key): Uint8Array | undefined {
      try {
        return Uint8Array.fromBase64(key.replace(/^whsec_/, ""));
      } catch {
        return undefined;
      }
    },
    keepMs: 31 * DAY_MS,
    help: "use this endpoint's own signing secret, and let no proxy change the body",
  },
} satisfies Record<string, WebhookScheme>;

/** Verifies a request's signature and returns its event. The body is not parsed until the signature is verified. */
export async function verifyWebhook(
  scheme: WebhookScheme,
  request: Request,
  readBody: () => Promise<Uint8Array>,
  currentKey: () => string | Uint8Array,
): Promise<{ id: string; body: Uint8Array }> {
  const { signatures, prefix, timestamp, eventId } = scheme.claim(headerValues(scheme, request.headers), request);
  const body = await readBody();
  const expected = createHmac("sha256", currentKey()).update(prefix).update(body).digest();
  if (!signatures.some((signature) => timingSafeEqual(expected, signature))) {
    throw new ToubaError("WebhookSignatureInvalid", "the signature does not match the request", { help: scheme.help });
  }
  if (timestamp !== undefined && Math.abs(Date.now() / 1000 - Number(timestamp)) > VALID_SECONDS) {
    throw new ToubaError("WebhookTimestampOutOfRange", "the timestamp is more than five minutes from now", {
      help: "sign each delivery afresh, in seconds and not milliseconds, and check the sender's clock",
    });
  }
  return { id: eventId(body), body };
}

function headerValues(scheme: WebhookScheme, headers: Headers): string[] {
  return Object.entries(scheme.headers).map(([name, { form, description, alias = name }]) => {
    const value = headers.get(name) ?? headers.get(alias);
    if (value !== null && form.test(value)) return value;
    throw new ToubaError(
      "WebhookSignatureInvalid",
      `the header ${name} is ${value === null ? "missing" : "malformed"}`,
      {
        help: `send it as ${description}, or name the sender's scheme in the trigger's signature, in the manifest`,
      },
    );
  });
}

function idInBody(body: Uint8Array): string {
  const event = parseBody(body).value;
  if (isObject(event) && typeof event.id === "string") return event.id;
  throw invalidRequest('the event has no "id"', "send the event as Stripe does");
}
