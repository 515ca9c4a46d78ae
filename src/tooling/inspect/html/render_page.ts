import { sha256 } from "../../../core/digest.ts";
import {
  asPhrase,
  formatDuration,
  type InspectReport,
  type Phrase,
  type Table,
  type Timeline,
  type TimelineRow,
} from "../report.ts";
import { drawGraph } from "./draw_graph.ts";
import { type Markup, markup, styleElement } from "./markup.ts";
import { STYLE } from "./style.ts";

/** One file with no script. Its policy allows its own style sheet and nothing else, should escaping ever fail. */
export async function renderPage(
  { kind, title, facts, warnings, graph, timeline, tables }: InspectReport,
): Promise<string> {
  const drawing = graph?.nodes.length ? drawGraph(graph) : undefined;
  const rules = STYLE + (drawing?.rules ?? "");
  const hash = Uint8Array.fromHex(await sha256(rules)).toBase64();
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-${hash}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${kind} ${title} · Touba</title>
${styleElement(rules)}
</head>
<body>
<header>
<p class="kind">Touba · ${kind}</p>
<h1>${title}</h1>
<dl>${facts.map(([label, value]) => markup`<div><dt>${label}</dt><dd>${phrase(value)}</dd></div>`)}</dl>
</header>
${warnings && table(warnings)}
${drawing && section("Authority graph", drawing.figure)}
${timeline && section("Timeline", timelineTable(timeline))}
${tables.flatMap((each) => table(each) ?? [])}
</body>
</html>
`.source;
}

function section(heading: string, content: Markup): Markup {
  return markup`<section><h2>${heading}</h2>${content}</section>`;
}

function phrase(item: string | Phrase): Markup {
  const { text, tone } = asPhrase(item);
  return markup`<span class="${tone}">${text}</span>`;
}

function grid(style: string, columns: (string | Markup)[], rows: Markup[]): Markup {
  const head = columns.map((column) => markup`<th scope="col">${column}</th>`);
  return markup`<div class="scroll"><table class="${style}"><thead><tr>${head}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

function table({ heading, columns, rows }: Table): Markup | undefined {
  const body = rows.map((cells) => markup`<tr>${cells.map((cell) => markup`<td>${cell.map(phrase)}</td>`)}</tr>`);
  return rows.length > 0 ? section(heading, grid("lines", columns, body)) : undefined;
}

function timelineTable({ length, resumes, rows }: Timeline): Markup {
  // A little room at the right keeps the last bar and the last dot in view.
  const percent = (ms: number): number => 1 + 97 * ms / Math.max(length, 1);
  // Only the first few resumes are marked, since every row repeats the marks.
  const marks = resumes.slice(0, 20).map((at) => markup`<line x1="${percent(at)}%" x2="${percent(at)}%" y2="100%"/>`);
  const shape = ({ start, duration, caption, label }: TimelineRow): Markup =>
    duration === undefined
      ? markup`<circle class="${label.tone}" cx="${percent(start)}%" cy="50%" r="3.5"/>`
      : markup`<rect class="${label.tone} ${caption === "tool" ? "work" : "span"}" x="${percent(start)}%" y="8"
        width="${Math.max(percent(duration) - 1, 0.5)}%" height="12" rx="2"/>`;
  const body = rows.map((row) =>
    markup`<tr><td><i>${"│ ".repeat(row.depth)}</i>${row.caption && markup`<small>${row.caption}</small> `}${
      phrase(row.label)
    }</td>
    <td><svg width="100%" height="28"><title>at ${formatDuration(row.start)}</title>${marks}${shape(row)}</svg></td>
    <td>${row.duration === undefined ? "" : formatDuration(row.duration)}</td><td>${row.details.map(phrase)}</td></tr>`
  );
  const ticks = [0, length / 2, length].map((ms) => markup`<span>${formatDuration(ms)}</span>`);
  const note = resumes.length > 0 ? "A dashed line is a resume. The wait before it is left out." : "";
  return markup`${grid("timeline", ["What", markup`<div class="axis">${ticks}</div>`, "Took", "Details"], body)}
    <p class="legend muted">${note}</p>`;
}
