import { basename, resolve } from "node:path";
import { printableLine } from "../../../core/errors/printable.ts";
import { RunRecords } from "../../../host/run_records.ts";
import { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { statIfPresent } from "../../../platform/files/write_file.ts";
import { detachStderr } from "../../../platform/files/write_stderr.ts";
import { sendNotices } from "../../server/notices.ts";
import { defineCommand } from "../command.ts";
import { serveLocalConsole } from "../running/local_console.ts";
import { checkPort, log, nextInterrupt, NOTICE_FLAGS, noticeTarget } from "../running/serving.ts";
import { JOURNAL_FLAGS, journalPath } from "../running/stored_runs.ts";
import { note, print } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: {
    ...JOURNAL_FLAGS,
    "port": { value: "N", atLeast: 0, help: "The port, on 127.0.0.1 (default: a free one)" },
    "as": { value: "NAME", help: "Who decides (default: your user name)" },
    "role": { value: "ROLE", repeats: true, help: "Their roles" },
    ...NOTICE_FLAGS,
  },
  example: "touba console\ntouba console --state /var/lib/touba/runs.sqlite --as awa --role finance",
  async run(_operands, flags): Promise<void> {
    const target = noticeTarget(flags);
    const port = checkPort(flags.port ?? 0);
    const path = journalPath(flags);
    await using _log = detachStderr();
    if (!statIfPresent(path)) note(`there is no journal at ${printableLine(path)} yet, so this starts an empty one`);
    const records = RunRecords.open(path);
    const runs = new Scheduler(records, undefined, { log });
    try {
      const interrupted = nextInterrupt();
      const name = basename(resolve(flags.state ?? flags.project ?? "."));
      const http = serveLocalConsole(runs, { name, port, signer: { subject_ref: flags.as, roles: flags.role } });
      if (target) await sendNotices(target, runs, { url: http.url, log });
      print(http.linkTo());
      note("open that link in a browser; it works once, and Ctrl-C closes the console");
      await interrupted;
      await http.close();
      if (!runs.queue.isIdle) {
        note("waiting for runs that you took further; a second signal may leave their effects unknown");
      }
      await runs.drain(Infinity, nextInterrupt());
    } finally {
      await records.close();
    }
  },
});
