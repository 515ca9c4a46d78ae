import { Progress } from "../../../platform/files/progress.ts";
import { instantOf } from "../age.ts";
import { defineCommand } from "../command.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { note, print } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: {
    "older-than": { value: "AGE", required: true, help: "Only runs untouched for this long: 45s, 90m, 12h, 30d" },
    "unfinished": { help: "Also runs that are paused, interrupted, or hold an unknown effect" },
    ...JOURNAL_FLAGS,
  },
  example: "touba runs prune --older-than 30d",
  async run(_, flags): Promise<void> {
    const before = instantOf("older-than", flags["older-than"]);
    const none = { deleted: 0, isErased: true };
    const { deleted, isErased } = await withRecords(
      flags,
      async (records) => {
        using progress = new Progress();
        return await records.prune({ before, unfinished: flags.unfinished, onProgress: (text) => progress.show(text) });
      },
      () => none,
    );
    print(`deleted ${deleted} ${deleted === 1 ? "run" : "runs"}`);
    if (deleted > 0 && !isErased) {
      note("a reader holds the journal, so its log may keep copies: prune again to erase them");
    }
  },
});
