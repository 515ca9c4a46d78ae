import { resolve } from "node:path";
import { Program } from "../../../core/air/program.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { withServerTools } from "../../../core/authority/servers/server_tools.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { isFile, realPath } from "../../../platform/files/paths.ts";
import { replaceFile } from "../../../platform/files/write_file.ts";
import { loadManifest } from "../../../platform/project/load_manifest.ts";
import { readProject } from "../../../platform/project/project_file.ts";
import { withPatterns } from "../../../platform/project/with_patterns.ts";
import { manifestReport } from "../../../tooling/inspect/authority/manifest_report.ts";
import { programReport } from "../../../tooling/inspect/authority/program_report.ts";
import { renderPage } from "../../../tooling/inspect/html/render_page.ts";
import { lockReport } from "../../../tooling/inspect/lock_report.ts";
import { readSubject, type Subject } from "../../../tooling/inspect/read_subject.ts";
import { renderText } from "../../../tooling/inspect/render_text.ts";
import type { InspectReport } from "../../../tooling/inspect/report.ts";
import { toOtlp } from "../../../tooling/inspect/trace/to_otlp.ts";
import { traceReport } from "../../../tooling/inspect/trace/trace_report.ts";
import { defineCommand, usageError } from "../command.ts";
import { note, print } from "../terminal.ts";

export default defineCommand({
  operands: ["[FILE]"],
  flags: {
    "project": { value: "DIR", help: "In place of FILE: this project's program, under its manifest" },
    "manifest": { value: "FILE", help: "For a program: show what this manifest lets it reach" },
    "html": { value: "FILE", help: "Write one self-contained page, with the graph or the timeline drawn" },
    "otel-out": { value: "FILE", help: "For a trace: write its spans as OTLP JSON" },
  },
  example: "touba inspect search.tb --manifest touba.manifest.json --html authority.html\n" +
    "touba inspect trace.json --otel-out spans.json",
  async run([operand], flags): Promise<void> {
    const { html, "otel-out": otel } = flags;
    const { file, manifest } = chooseFiles(operand, flags);
    const subject = readSubject(file);
    if (manifest !== undefined && subject.kind !== "program") throw misplaced("--manifest", "program", subject);
    if (otel !== undefined && subject.kind !== "trace") throw misplaced("--otel-out", "trace", subject);
    refuseOverwrite([file, manifest, ...subject.kind === "program" ? subject.sources : []], [html, otel]);

    const report = await reportOn(subject, file, manifest);
    print(renderText(report));
    if (html !== undefined) save(html, await renderPage(report));
    if (otel !== undefined && subject.kind === "trace") save(otel, await toOtlp(subject.trace));
  },
});

function chooseFiles(
  file: string | undefined,
  { project, manifest }: { project?: string; manifest?: string },
): { file: string; manifest?: string } {
  if ((file === undefined) === (project === undefined)) {
    throw usageError("inspect takes either a FILE or --project", "name one of the two");
  }
  if (file !== undefined) return { file, manifest };
  const own = readProject(project!);
  return { file: own.source, manifest: manifest ?? (isFile(own.manifest) ? own.manifest : undefined) };
}

async function reportOn(subject: Subject, file: string, manifestFile: string | undefined): Promise<InspectReport> {
  const load = (path: string): Promise<Manifest> => withPatterns(loadManifest(path).manifest);
  switch (subject.kind) {
    case "program": {
      if (manifestFile === undefined) return programReport(subject.program, undefined);
      const manifest = await load(manifestFile);
      return programReport(new Program(withServerTools(subject.program.air, manifest)), manifest);
    }
    case "manifest":
      return manifestReport(await load(file));
    case "lock":
      return lockReport(file, subject.lock);
    case "trace":
      return traceReport(subject.trace);
  }
}

function misplaced(flag: string, wanted: Subject["kind"], { kind }: Subject): Error {
  return usageError(`${flag} goes with a ${wanted}, and the file is a ${kind}`, `drop it, or inspect a ${wanted}`);
}

function refuseOverwrite(inputs: (string | undefined)[], outputs: (string | undefined)[]): void {
  const located = (files: (string | undefined)[]): string[] =>
    files.filter((file) => file !== undefined).map((file) => realPath(resolve(file)));
  const taken = new Set(located(inputs));
  for (const output of located(outputs)) {
    if (taken.has(output)) throw usageError("an output would replace another file of this command", "name a new file");
    taken.add(output);
  }
}

function save(file: string, text: string): void {
  replaceFile(file, text);
  note(`wrote ${printableLine(file)}`);
}
