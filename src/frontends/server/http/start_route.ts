import * as v from "valibot";
import { schemaOfArguments } from "../../../core/air/json_schema.ts";
import type { Callable } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { nameOf } from "../../../core/air/refs.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { documentOf } from "../../../core/json/jsonc.ts";
import { checkShape, object } from "../../../core/json/shape.ts";
import { splitMember } from "../../../core/json/split_member.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import { callerOf } from "../../../host/rights.ts";
import { readInputs } from "../../../host/run_spec.ts";
import type { Intake } from "../../../host/scheduler/intake.ts";
import { jsonSchemaOfValue } from "../../../tooling/scaffold/json_schema.ts";
import { CONVERSATION, conversationOf } from "./conversation.ts";
import { type Api, operation, REPLAYED } from "./operation.ts";
import { readSwitch } from "./query.ts";
import { invalidRequest, parseBody, readBody } from "./read_body.ts";
import { ACCEPTED_OR_RUN, acceptedOrRun, WAIT } from "./run_response.ts";

const MAX_KEY_LENGTH = 255;
const BODY = object({ entry: v.string(), inputs: v.optional(v.unknown()) });

export function addStartRoute(api: Api, intake: Intake, host: OpenHost, exposed: Callable[]): void {
  api.post(
    "/runs",
    operation({
      rights: ["start"],
      name: "startRun",
      summary: "Start a run",
      parameters: [WAIT, CONVERSATION, {
        name: "Idempotency-Key",
        in: "header",
        description: "The same key and body give the same run",
        schema: { type: "string", minLength: 1, maxLength: MAX_KEY_LENGTH },
      }],
      body: exposed.length === 0
        ? { not: {} }
        : { oneOf: exposed.map((entry) => bodySchema(host.program, entry, exposed)) },
      responses: ACCEPTED_OR_RUN,
    }),
    async ({ req: { raw: request }, env: { url, maxBodyBytes }, var: { caller } }) => {
      const wait = readSwitch(url, WAIT);
      const key = request.headers.get("idempotency-key");
      if (key === "" || (key?.length ?? 0) > MAX_KEY_LENGTH) {
        throw invalidRequest(`Idempotency-Key has 1 to ${MAX_KEY_LENGTH} characters`, "use a UUID");
      }
      const document = parseBody(await readBody(request, maxBodyBytes), { defers: true });
      const { envelope, member } = splitMember(document, "inputs");
      const body = checkShape(envelope, BODY, "InvalidRequest").value;
      const entry = findExposed(exposed, body.entry);
      // Long inputs are checked before their values are built, since building takes many times their size in memory.
      if (member.walk && body.inputs !== undefined) readInputs(host, { entry, inputs: member });
      const inputs = documentOf("inputs", body.inputs === undefined ? {} : member.value);
      const { runId, isRepeat } = await intake.start({
        ...callerOf(caller),
        conversation: conversationOf(request, host.secrets),
        entry,
        inputs,
      }, key ?? undefined);
      const response = await acceptedOrRun(intake.runs, runId, caller, wait);
      if (isRepeat) Object.entries(REPLAYED).forEach(([name, value]) => response.headers.set(name, value));
      return response;
    },
  );
}

/** An entry that is not exposed gets the same error as one that does not exist, and is never suggested. */
function findExposed(exposed: Callable[], wanted: string): Callable {
  const matches = exposed.filter(({ ref }) => ref === wanted || nameOf(ref) === wanted);
  if (matches.length === 1) return matches[0]!;
  if (matches.length > 1) {
    throw new ToubaError("EntryAmbiguous", "several entries have that name", {
      help: `give its whole ref: ${matches.map(({ ref }) => ref).join(" or ")}`,
    });
  }
  const near = nearest(wanted, exposed.map(({ ref }) => nameOf(ref)));
  throw new ToubaError("EntryNotFound", "the server exposes no entry of that name", {
    help: near ? `did you mean ${near}?` : "GET /openapi.json lists its entries",
  });
}

/** `BODY`, narrowed to one entry and the types of its inputs. */
function bodySchema(program: Program, { ref, takes, description }: Callable, exposed: Callable[]): object {
  const name = nameOf(ref);
  const isUnique = exposed.filter((each) => nameOf(each.ref) === name).length === 1;
  const entry = { type: "string", enum: isUnique ? [name, ref] : [ref] };
  const inputs = schemaOfArguments(program, takes);
  const required = takes.length > 0 ? ["entry", "inputs"] : ["entry"];
  const narrowed = { properties: { entry, inputs }, required };
  return { title: name, description: description ?? undefined, ...jsonSchemaOfValue(BODY), ...narrowed };
}
