import { html, raw } from "hono/html";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import { describeSource } from "../../../core/authority/trust/untrusted_data.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isPinnedAgain } from "../../../host/drifted_pins.ts";
import { checkMay, may } from "../../../host/rights.ts";
import { programReport } from "../../../tooling/inspect/authority/program_report.ts";
import { drawGraph } from "../../../tooling/inspect/html/draw_graph.ts";
import type { Table } from "../../../tooling/inspect/report.ts";
import { noticeOf } from "../respond.ts";
import type { AuthoritySubject } from "../site.ts";
import type { Visit } from "../visit.ts";
import { marked } from "./hidden.ts";
import { notice, type Page } from "./layout.ts";
import {
  type Content,
  empty,
  facts,
  form,
  heading,
  type Html,
  navLink,
  phrase,
  section,
  sentence,
  table,
  time,
  who,
} from "./parts.ts";

export async function authorityPage(visit: Visit): Promise<Page> {
  checkMay(visit.caller, "read_all", "operate");
  const subjects = visit.site.subjects();
  const chosen = subjects.find(({ label }) => label === visit.query.get("of")) ?? subjects[0];
  const choices = subjects.map(({ label }) =>
    navLink(`?of=${encodeURIComponent(label)}`, label === chosen?.label, label)
  );
  const top = heading(
    "Authority",
    subjects.length > 1 && html`<nav class="switch" aria-label="Manifests">${choices}</nav>`,
    html`<p>Who can reach what, and what stands in the way.</p>`,
  );
  const { body, rules } = chosen
    ? await inspection(visit, chosen)
    : { body: empty("No manifest yet", "Once a run is in this journal, its manifest is shown here.") };
  return {
    title: "Authority",
    tab: "Authority",
    rules,
    body: [top, heldChanges(visit), marks(visit), await drift(visit, subjects), body],
  };
}

async function inspection({ site }: Visit, subject: AuthoritySubject): Promise<Pick<Page, "body" | "rules">> {
  try {
    const { program, bound } = await subject.open();
    const report = programReport(program, bound?.manifest);
    const drawing = report.graph?.nodes.length ? drawGraph(report.graph) : undefined;
    const body = [
      section(report.title, facts(report.facts.map(([label, value]) => [label, phrase(value)]))),
      report.warnings && reportTable(report.warnings),
      drawing && section("Graph", raw(drawing.figure.source)),
      report.tables.map(reportTable),
    ];
    return { body, rules: drawing?.rules };
  } catch (thrown) {
    // Its files have moved or changed since its runs.
    if (thrown instanceof ToubaError) return { body: notice(noticeOf(site, thrown)) };
    throw thrown;
  }
}

function reportTable({ heading: title, columns, rows }: Table): Content {
  return rows.length > 0 &&
    section(title, table("report", columns, rows.map((row) => row.map((cell) => cell.map(phrase)))));
}

function heldChanges(visit: Visit): Content {
  return visit.site.runs.records.heldChanges().map(({ subject, digest, changes = [] }) =>
    section("A change waits for an operator", [
      html`<p class="note"><code>${subject}</code> now allows more than what is in force.</p>`,
      table("list", ["Change"], changes.map((change) => [marked(change)])),
      may(visit.caller, "operate") &&
      form(
        visit,
        "/changes/accept",
        { digest: digest! },
        html`<div class="buttons"><button>Put it in force</button></div>`,
      ),
    ])
  );
}

function marks(visit: Visit): Content {
  function clear(identity: string, since: number): Html {
    const button = html`<button aria-label="Clear the mark of ${identity}">Clear the mark</button>`;
    return form(visit, "/marks/clear", { identity, since: String(since) }, button);
  }
  const rows = visit.site.runs.records.marks.list().map(({ identity, source, since }) => [
    html`<strong>${who(identity)}</strong>`,
    sentence(describeSource(source)),
    time(new Date(since).toISOString()),
    may(visit.caller, "operate") && clear(identity, since),
  ]);
  const effect = "Their calls with side effects need a person, or are refused.";
  const advice = "Clear a mark only once that client has started a new conversation.";
  return rows.length > 0 && section("Clients that have read untrusted data", [
    html`<p class="note">${effect} ${advice}</p>`,
    table("list", ["Client", "What it read", "Since", "Action"], rows),
  ]);
}

async function drift({ site: { runs: { records } } }: Visit, subjects: AuthoritySubject[]): Promise<Content> {
  const refusals = records.driftedTools();
  const hosts = refusals.length === 0 ? [] : await Promise.allSettled(subjects.map((subject) => subject.open()));
  const manifests = hosts.flatMap((host) => host.status === "fulfilled" && host.value.bound?.manifest || []);
  const open = refusals.filter((refusal) => !manifests.some((manifest) => isPinnedAgain(records, manifest, refusal)));
  const rows = open.map(({ tool = "", code, time: refusedAt }) => {
    const change = code === "McpToolMissing" ? "Its server no longer lists it" : "It differs from its pin";
    return [html`${nameOf(tool)} <small>${moduleOf(tool)}</small>`, change, time(refusedAt)];
  });
  const advice = html`
    <code>touba mcp pin --check</code> says what changed, and <code>touba mcp pin</code> accepts it. While Touba runs,
    the new pin then waits on this page for an operator to put it in force. No restart is needed.
  `;
  return rows.length > 0 && section("Pins that have drifted", [
    html`<p class="note">These calls are refused. ${advice}</p>`,
    table("list", ["Tool", "What happened", "Last refused"], rows),
  ]);
}
