import { nameOf } from "../../../core/air/refs.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { printable } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import type { RunResult } from "../../../core/runtime/result.ts";
import { RunService } from "../../../host/run_service.ts";
import { Intake } from "../../../host/scheduler/intake.ts";
import { type EnabledTrigger, enabledTriggers } from "../../server/triggers/enabled_triggers.ts";
import { fire } from "../../server/triggers/fire.ts";
import { jsonReader } from "../../server/triggers/read_payload.ts";
import { defineCommand } from "../command.ts";
import { BUDGET_FLAGS, budgets, HOST_FLAGS, hostOptions, jsonFlag } from "../running/flags.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { OUTPUT_FLAGS, present } from "../running/run_interactively.ts";
import { note, print, report } from "../terminal.ts";

export default defineCommand({
  operands: ["TRIGGER", "[PROGRAM]"],
  flags: {
    "payload": { value: "FILE", help: "The webhook's body, as JSON; - reads standard input" },
    "payload-json": { value: "TEXT", help: "The same, inline" },
    "event-id": { value: "ID", help: "Names the event, which then runs once (default: a new event)" },
    ...HOST_FLAGS,
    "state": { value: "FILE", help: "The journal (default .touba/state/runs.sqlite)" },
    ...OUTPUT_FLAGS,
    ...BUDGET_FLAGS,
  },
  example: `touba trigger fire Ordered --project . --payload-json '{"order":{"id":"81"}}'`,
  async run([name, program], flags): Promise<number> {
    const payload = jsonFlag(flags, "payload", "EntryInputSchemaInvalid");
    const service = await RunService.open(hostOptions(program, flags));
    try {
      const trigger = selectTrigger(service.host, name!);
      const logged: ToubaError[] = [];
      const settings = {
        concurrency: 1,
        queue: 1,
        budgets: budgets(flags),
        log: (error: ToubaError) => logged.push(error),
      };
      const intake = new Intake(service, [trigger.target.ref], settings);
      const { runs } = intake;
      const event = { id: flags["event-id"] ?? crypto.randomUUID(), read: jsonReader(() => payload?.value) };
      const { runId, isRepeat } = await fire(intake, trigger, event);
      if (isRepeat) {
        note(`this event has already started run ${runId}`);
        return 0;
      }
      onInterrupt().addEventListener("abort", () => runs.cancel(runId).catch(() => {}));
      await runs.settled(runId);
      const result = runs.get(runId) as RunResult;
      // The run's own failure is in its result. One that kept it from having a result is only in the log.
      if (logged[0] && result.errors.length === 0) throw logged[0];
      if ((flags.output ?? "show") === "show") result.messages.forEach(({ text }) => print(printable(text)));
      return present({ result, warnings: [], state: flags.state }, flags);
    } finally {
      report(await service.close());
    }
  },
});

function selectTrigger(host: Host, name: string): EnabledTrigger {
  const isNamed = ({ ref }: { ref: string }): boolean => ref === name || nameOf(ref) === name;
  const [trigger, other] = enabledTriggers(host).filter(isNamed);
  if (trigger && !other) return trigger;
  if (trigger && other) {
    throw new ToubaError("EntryAmbiguous", `several triggers are named ${nameOf(trigger.ref)}`, {
      help: `give its ref, such as ${trigger.ref}`,
    });
  }
  const declared = host.program.all("trigger");
  const disabled = declared.find(isNamed);
  if (disabled) {
    throw new ToubaError("EntryNotFound", `no manifest enables ${disabled.ref}`, {
      help: `add "triggers": { "${disabled.ref}": { "enabled": true } } to the manifest`,
    });
  }
  const names = declared.map(({ ref }) => nameOf(ref));
  const near = nearest(name, names);
  throw new ToubaError("EntryNotFound", "the program has no trigger of that name", {
    help: near ? `did you mean ${near}?` : `its triggers are: ${names.join(", ") || "none"}`,
  });
}
