import { printableLine } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { defineCommand } from "../command.ts";
import { commandActor } from "../running/local_user.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { print } from "../terminal.ts";

export default defineCommand({
  operands: ["[IDENTITY]"],
  flags: { "as": { value: "NAME", help: "Who clears it" }, ...JOURNAL_FLAGS },
  example: "touba marks clear\ntouba marks clear support-agent --as operator",
  async run([identity = ""], flags): Promise<void> {
    const wasMarked = await withRecords(
      flags,
      ({ marks }) => marks.clear(identity, commandActor(flags.as)),
      () => false,
    );
    if (!wasMarked) {
      throw new ToubaError(
        "MarkNotFound",
        `${identity ? "no identity of that name" : "no unnamed client"} is marked in this journal`,
        {
          help: "see those that are with touba marks list, or name the gateway's journal with --state FILE",
        },
      );
    }
    print(
      `cleared the mark of ${
        printableLine(identity) || "the unnamed client"
      }; its client should start a new conversation`,
    );
  },
});
