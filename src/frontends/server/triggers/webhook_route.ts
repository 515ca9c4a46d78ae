import { schemaOfType } from "../../../core/air/json_schema.ts";
import { nameOf } from "../../../core/air/refs.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import type { Intake } from "../../../host/scheduler/intake.ts";
import { type Api, type ApiParameter, operation, REPLAYED } from "../http/operation.ts";
import { parseBody, readBody } from "../http/read_body.ts";
import { named, type ObjectSchema } from "../http/schemas.ts";
import type { EnabledTrigger } from "./enabled_triggers.ts";
import { fire, typeOfArgument } from "./fire.ts";
import { jsonReader, queryReader } from "./read_payload.ts";
import { keyOfTrigger } from "./webhook_key.ts";
import { verifyWebhook, WEBHOOK_SCHEMES, type WebhookScheme } from "./webhook_schemes.ts";

export interface WebhookContext {
  host: Host;
  intake: Intake;
  /** The key of the triggers that have none of their own. */
  sharedKey: string | undefined;
}

interface PayloadField {
  path: string[];
  schema: object;
  isRequired: boolean;
}

export function addWebhookRoute(
  api: Api,
  { host, intake, sharedKey }: WebhookContext,
  trigger: EnabledTrigger,
  { method, path }: { method: string; path: string },
): void {
  const sender = trigger.signature?.scheme ?? "touba";
  const scheme: WebhookScheme = WEBHOOK_SCHEMES[sender];
  const key = keyOfTrigger(host, trigger, scheme, sharedKey);
  const fields = payloadFields(trigger);
  const headers = Object.entries(scheme.headers).map(([name, { description }]): ApiParameter => (
    { name, description, in: "header", required: true, schema: { type: "string" } }
  ));
  const query = fields.map(({ path, schema, isRequired }): ApiParameter => (
    { name: path.join("."), in: "query", required: isRequired || undefined, schema }
  ));
  api.on(
    method,
    path,
    operation({
      access: "signature",
      name: trigger.ref.replace(/\W/g, "_"),
      summary: `Fire the trigger ${nameOf(trigger.ref)}`,
      parameters: method === "GET" ? [...headers, ...query] : headers,
      body: method === "GET" || fields.length === 0 ? undefined : payloadSchema(fields),
      responses: { 202: { description: "The event's run is on disk", schema: named("EventAccepted") } },
    }),
    async ({ req: { raw: request }, env: { url, maxBodyBytes } }) => {
      const maxBytes = Math.min(maxBodyBytes, trigger.maxPayloadBytes);
      const { id, body } = await verifyWebhook(scheme, request, () => readBody(request, maxBytes), key);
      // GitHub tries each new webhook with an event that has none of the expected fields.
      if (sender === "github" && request.headers.get("x-github-event") === "ping") {
        return new Response(null, { status: 204 });
      }
      // No other scheme signs the query.
      const read = sender === "touba" && body.length === 0
        ? queryReader(url.searchParams)
        : jsonReader(() => parseBody(sender === "github" ? outOfForm(body) : body).value);
      const { runId, isRepeat } = await fire(intake, trigger, { id, read });
      return Response.json({ run_id: runId }, { status: 202, headers: isRepeat ? REPLAYED : {} });
    },
  );
}

/** Unless it is set to send JSON, GitHub sends URL-encoded form data, with the JSON in the field `payload`. */
function outOfForm(body: Uint8Array): Uint8Array {
  const text = new TextDecoder().decode(body);
  return text.startsWith("payload=") ? new TextEncoder().encode(new URLSearchParams(text).get("payload")!) : body;
}

function payloadFields(trigger: EnabledTrigger): PayloadField[] {
  return trigger.arguments.flatMap((argument) => {
    if (!("payload_path" in argument)) return [];
    const { ref, kind } = typeOfArgument(trigger, argument.name);
    const schema = schemaOfType(trigger.program, ref, "plain");
    return { path: argument.payload_path, schema, isRequired: kind !== "optional" };
  });
}

function payloadSchema(fields: PayloadField[]): ObjectSchema {
  const groups = [...Map.groupBy(fields, ({ path }) => path[0]!)];
  const properties = groups.map(([key, group]) => {
    const whole = group.find(({ path }) => path.length === 1);
    return [key, whole?.schema ?? payloadSchema(group.map((field) => ({ ...field, path: field.path.slice(1) })))];
  });
  const required = groups.filter(([, group]) => group.some(({ isRequired }) => isRequired)).map(([key]) => key);
  return { type: "object", properties: Object.fromEntries(properties), required };
}
