import { basename, resolve } from "node:path";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { RIGHTS } from "../../../host/rights.ts";
import { RunRecords } from "../../../host/run_records.ts";
import { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { statIfPresent } from "../../../platform/files/write_file.ts";
import { detachStderr } from "../../../platform/files/write_stderr.ts";
import { consoleApp } from "../../console/app.ts";
import { localSite } from "../../console/local_site.ts";
import { readBody } from "../../server/http/read_body.ts";
import { HttpListener } from "../../server/listen.ts";
import { sendNotices } from "../../server/notices.ts";
import { defineCommand } from "../command.ts";
import { checkPort, log, nextInterrupt, NOTICE_FLAGS, noticeTarget } from "../running/serving.ts";
import { JOURNAL_FLAGS, journalPath } from "../running/stored_runs.ts";
import { note, print } from "../terminal.ts";

const MAX_FORM_BYTES = 1024 * 1024;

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
    const name = flags.as ?? Deno.env.get("USER") ?? Deno.env.get("USERNAME") ?? "operator";
    const path = journalPath(flags);
    await using _log = detachStderr();
    const http = new HttpListener("127.0.0.1", checkPort(flags.port ?? 0));
    if (!statIfPresent(path)) note(`there is no journal at ${printableLine(path)} yet, so this starts an empty one`);
    const records = RunRecords.open(path);
    const runs = new Scheduler(records, undefined, { log });
    try {
      const interrupted = nextInterrupt();
      const { site, code } = localSite(runs, {
        name: basename(resolve(flags.state ?? flags.project ?? ".")),
        caller: { subject_ref: name, roles: flags.role, may: RIGHTS },
        log: (thrown) => log(asToubaError(thrown), "console"),
      });
      if (target) await sendNotices(target, runs, { url: http.url, log });
      http.serve(consoleApp(site, (request) => readBody(request, MAX_FORM_BYTES)));
      print(`${http.url}/console/sign-in?code=${code}`);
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
