import { GRAPH, TOKENS } from "../../tooling/inspect/html/style.ts";

/** The console's style sheet, over `inspect`'s colours. Every mark is also said in words. */
export const STYLE = `${TOKENS}${GRAPH}
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 Inter, system-ui, sans-serif }
main { max-width: 1120px; margin: 0 auto; padding: 32px 24px 72px }
h1, h2, p, dl, dd, ol, blockquote { margin: 0; padding: 0 }
h1 { font-size: 24px; font-weight: 650; letter-spacing: -.015em }
h2 { font-size: 16px; font-weight: 620 }
:is(h1, h2) .muted { margin-left: 4px; font-size: 14px; font-weight: 400; letter-spacing: 0 }
h1, h2, dd, dt, td, li, p { overflow-wrap: anywhere }
section { margin-top: 32px; min-width: 0 }
section > h2 { margin-bottom: 10px }
a, summary { color: var(--tool) }
a { text-underline-offset: 3px }
summary { width: fit-content; padding: 3px 0; cursor: pointer; font-size: 13px }
code { font: .88em var(--mono) }
time { white-space: nowrap }
:focus-visible { outline: 2px solid var(--tool); outline-offset: 2px }
.card, .scroll { background: var(--card); border: 1px solid var(--rule); border-radius: 12px }
.scroll { overflow-x: auto }

.top { display: flex; align-items: center; gap: 0 32px; padding: 0 max(24px, 50% - 536px); background: var(--card);
  border-bottom: 1px solid var(--rule) }
.brand { display: flex; align-items: center; gap: 9px; min-width: 0; color: inherit; font-weight: 650;
  text-decoration: none; white-space: nowrap }
.brand span, .top bdi { overflow: hidden; color: var(--soft); font-weight: 400; text-overflow: ellipsis;
  white-space: nowrap }
.top nav { display: flex; gap: 24px }
.top nav a { display: flex; align-items: center; gap: 7px; padding: 17px 0 15px; border-bottom: 2px solid transparent;
  color: var(--soft); font-weight: 520; text-decoration: none; white-space: nowrap }
.top nav a:is(:hover, [aria-current=page]) { color: var(--ink) }
.top nav [aria-current=page] { border-color: var(--guarded) }
.top form { display: flex; align-items: center; gap: 6px; min-width: 0; margin-left: auto; font-size: 14px }
.count:empty { display: none }
.count { padding: 0 7px; border-radius: 10px; background: var(--guarded); color: var(--card);
  font-size: 12px; line-height: 20px }
.skip { position: absolute; top: 8px }
.skip:not(:focus) { top: -100px }

.heading { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 14px; margin-bottom: 20px }
.heading > p { flex-basis: 100%; color: var(--soft) }
.heading > :is(.buttons, .switch) { margin-left: auto }
.badge.badge { display: inline-block; padding: 2px 10px; border-radius: 12px; background: var(--fill, var(--tool-fill));
  color: var(--tone, var(--tool)); font-size: 12.5px; font-weight: 560; white-space: nowrap }
.badge.muted { --fill: color-mix(in srgb, var(--rule) 45%, transparent); --tone: var(--soft) }
.notice, #connection:not(:empty) { margin-bottom: 20px; padding: 11px 16px; border-radius: 10px;
  background: var(--fill, var(--open-fill)); color: var(--tone, var(--open)); font-size: 14px }
#connection:not(:empty) { position: fixed; z-index: 1; inset: auto 16px 0; margin-inline: auto; width: fit-content }
.notice strong { font-weight: 620 }
.failure { margin: 16px 0 0 }
.failure span { display: block; color: var(--ink) }
.empty { display: grid; justify-items: center; gap: 8px; padding: 64px 24px; text-align: center }
.empty p { max-width: 52ch; color: var(--soft); text-wrap: balance }
.empty .button { margin-top: 12px }
.questions:has(article) + .empty { display: none }

button, .button, input, select, textarea { min-height: 38px; padding: 7px 12px; border: 1px solid var(--line);
  border-radius: 8px; background: var(--card); color: var(--ink); font: inherit }
button, .button { padding-inline: 16px; cursor: pointer; font-size: 14px; font-weight: 560; line-height: 22px;
  text-decoration: none; white-space: nowrap }
:is(button, .button):hover { background: var(--page) }
:is(button, .button).primary { border-color: var(--guarded); background: var(--guarded); color: var(--card) }
:is(button, .button).primary:hover { background: var(--guarded); filter: brightness(1.1) }
button.danger { color: var(--refused) }
button.quiet { margin-right: -10px; padding-inline: 10px; border-color: transparent }
button:disabled { opacity: .4; pointer-events: none }
label { display: grid; gap: 5px; color: var(--soft); font-size: 13px }
:is(input, select, textarea) { width: 100%; font-size: 15px }
textarea { field-sizing: content; resize: vertical }
.buttons, .pager { display: flex; flex-wrap: wrap; gap: 10px }
.pager { justify-content: center; margin-top: 20px }
.confirm { position: relative }
.confirm summary { padding: 7px 16px; color: var(--ink); list-style: none }
.confirm form { position: absolute; z-index: 1; right: 0; display: grid; gap: 12px; width: 260px; margin-top: 8px;
  padding: 16px; border: 1px solid var(--rule); border-radius: 12px; background: var(--card);
  box-shadow: 0 8px 24px #0002; font-size: 14px }
.sign-in { display: grid; gap: 18px; max-width: 400px; margin: 10vh auto 0; padding: 32px }
.sign-in form { display: grid; gap: 14px }
.sign-in .button { text-align: center }
.sign-in p { margin: 0; font-size: 14px }

.facts { display: flex; flex-wrap: wrap; gap: 14px 44px; font-size: 14px }
.facts > div > dt::first-letter { text-transform: uppercase }
.facts > div > dt { color: var(--soft); font-size: 12.5px }
.questions { display: grid; grid-template-columns: minmax(0, 1fr); gap: 18px }
#summary + .questions:has(article) { margin-top: 28px }
.question { position: relative; overflow: clip; scroll-margin: 72px 0 16px }
.question:focus { outline: 2px solid var(--tool); outline-offset: -1px }
.head { display: flex; align-items: center; gap: 6px 10px; padding: 14px 22px }
.head h2 { flex: 1; min-width: 0; font-size: 17px }
.body { display: grid; grid-template-columns: minmax(0, 1fr) 300px; border-block: 1px solid var(--rule) }
.body > .value { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: 8px; padding: 18px 22px }
.question aside { order: 1; padding: 18px 22px; border-left: 1px solid var(--rule);
  background: color-mix(in srgb, var(--page) 55%, var(--card)) }
.question aside .facts { display: grid; gap: 10px }
.question form { display: contents }
.decision { display: grid; gap: 10px; padding: 12px 22px 14px; background: var(--card) }
.controls { display: grid; gap: 12px; padding: 14px 22px 2px }
/* With a long text unfolded the buttons stay on the screen. The margins keep them off the top of their card. */
.question:has(.folded[open]) form > .controls { margin-bottom: -240px }
.question:has(.folded[open]) .decision { position: sticky; bottom: 0; margin-top: 240px; box-shadow: 0 -1px var(--rule) }
p.controls { padding-bottom: 14px }
.said { color: var(--tone, var(--soft)); font-size: 14px; font-weight: 560 }
.said:empty { display: none }
.said .outcome { --tone: var(--tool); --fill: var(--tool-fill); margin-left: 8px }
.gone .choose { visibility: hidden }
:is(.decided, .sending) .decision > * { grid-area: 1 / 1; align-self: center }
:is(.decided, .sending) .buttons { visibility: hidden }
fieldset { display: flex; flex-wrap: wrap; align-items: center; gap: 2px 20px; min-width: 0; margin: 0; padding: 0; border: 0 }
legend { padding: 0; color: var(--soft); font-size: 13px }
fieldset p { flex-basis: 100% }
fieldset code { color: var(--ink) }
.choice:not([hidden]) { display: flex; align-items: center; gap: 8px; min-height: 32px; color: var(--ink); font-size: 14px }
[hidden], :root:not(.has-script) .scripted { display: none !important }
input:is([type=radio], [type=checkbox]) { flex: none; width: 18px; height: 18px; min-height: 0; margin: 0;
  accent-color: var(--guarded) }
/* The second half of a double click must not land on a card that has only just appeared. */
.question button { animation: arrive .5s }
@keyframes arrive { from, to { pointer-events: none } }
.question .notice { margin-bottom: 6px; font-size: 13px }
.gone:not(.decided) .standing > * { display: none }
.gone:not(.decided) .standing::after { content: "No longer waiting"; color: var(--soft); font-size: 13px; line-height: 23px }
.gone h2 { color: var(--soft) }
.gone:not(.decided) h2 { text-decoration: line-through }
.questions.list { gap: 4px }
.list .question { border-radius: 8px }
.list .head { width: auto; padding: 8px 14px 8px 44px; color: inherit }
.list .head::after { content: ""; width: 7px; height: 7px; margin: -3px 2px 0 4px; border: solid var(--soft);
  border-width: 0 1.5px 1.5px 0; rotate: 45deg }
.list [open] > .head::after { margin-top: 3px; rotate: 225deg }
.list .standing { min-width: 130px }
.glimpse { display: block; overflow: hidden; color: var(--soft); font: 12px/1.6 var(--mono); text-overflow: ellipsis;
  white-space: nowrap }
.standing { display: flex; justify-content: end }
.list .head:hover { background: var(--page) }
.list .head h2 { font-size: 14px; font-weight: 520 }
.choose[type=checkbox] { position: absolute; top: 11px; left: 14px }
.several { position: sticky; z-index: 1; top: 0; display: flex; gap: 10px; padding: 8px 0 8px 15px; background: var(--page) }
.several label { margin-right: auto; white-space: nowrap }
.several:not(:has(+ .questions article)) { display: none }
.keys { float: right; font-size: 13px }
.keys span { margin-left: 12px }
kbd { padding: 1px 5px; border: 1px solid var(--rule); border-radius: 4px; background: var(--card); font: 12px var(--mono) }
.small { font-size: 13px }

/* Clipped, so that stacked accents cannot draw over anything else. */
.value, .json, blockquote { overflow: clip }
.card.value { padding: 14px 18px }
.fields { display: grid; grid-template-columns: fit-content(34%) minmax(0, 1fr) }
.fields > div { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; padding: 7px 0; align-items: baseline }
.fields > div + div, .items > li + li:has(.fields) { border-top: 1px solid var(--rule) }
.fields > div:first-child { padding-top: 0 }
.fields > div:last-child { padding-bottom: 0 }
.fields dt { min-width: 84px; padding-right: 20px; color: var(--soft); font-size: 14px; unicode-bidi: isolate }
.items { padding-left: 26px }
.items > li:only-child { margin-left: -26px; list-style: none }
.items > li::marker { color: var(--soft); font-size: 13px }
.items > li:has(.fields) { padding: 7px 0 }
.items > li:first-child { padding-top: 0 }
.text, .json, blockquote { unicode-bidi: isolate; white-space: pre-wrap; overflow-wrap: anywhere }
.lines, blockquote { display: block; padding-left: 12px; border-left: 2px solid var(--rule) }
.code.text, .difference { font: 13px/1.55 var(--mono); tab-size: 4 }
.code.lines, .difference { display: block; border: 1px solid var(--rule); border-radius: 8px; background: var(--page) }
.code.lines { padding: 10px 12px }
.file .text { font-weight: 600 }
.difference { overflow: clip; padding: 6px 0 }
.difference > * { display: block; min-height: 1lh; padding: 0 10px 0 28px; text-decoration: none; unicode-bidi: isolate;
  white-space: pre-wrap; overflow-wrap: anywhere }
.difference > ::before { float: left; margin-left: -18px }
.difference ins { background: var(--guarded-fill) }
.difference del { background: var(--refused-fill) }
.difference ins::before { content: "+"; color: var(--guarded) }
.difference del::before { content: "−"; color: var(--refused) }
.difference .gap { padding-block: 2px; color: var(--soft); font: italic 12px/20px system-ui, sans-serif }
.fields > div:has(.difference) { display: block }
.quoted::before { content: "“"; color: var(--soft) }
.quoted::after { content: "”"; color: var(--soft) }
.literal { font-size: 14px }
.json { display: block; margin-top: 4px; padding: 12px 14px; border-radius: 8px; background: var(--page); font-size: 13px }
mark { margin: 0 1px; padding: 0 4px; border: 1px solid var(--open); border-radius: 4px; background: var(--open-fill);
  color: var(--open); font: 11px var(--mono); white-space: nowrap }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 340px), 1fr)); gap: 0 20px }

.switch { display: flex; flex-wrap: wrap; padding: 3px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card) }
.switch a { padding: 5px 16px; border-radius: 7px; color: var(--soft); font-size: 14px; font-weight: 560;
  text-decoration: none }
.switch [aria-current=page] { background: var(--guarded-fill); color: var(--guarded) }
.filters { display: grid; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); align-items: end; gap: 12px; margin-bottom: 18px }
.filters :is(input, select, button) { height: 40px }
table { width: 100%; border-collapse: collapse; font-size: 14px }
th { color: var(--soft); font-size: 12.5px; font-weight: 520; text-align: left }
th, td { padding: 10px 18px; vertical-align: baseline }
td { border-top: 1px solid var(--rule) }
td > a { color: inherit; font-weight: 560; text-decoration-color: var(--line) }
td small { margin-left: 6px; color: var(--soft); font-size: 12.5px }
.narrow { display: none }
.note { margin-bottom: 12px; color: var(--soft); font-size: 14px }
table.list :is(th, td):last-child { text-align: right; white-space: nowrap }
.report td > span { display: block; width: fit-content; margin: 1px 0 }
.report td:first-child { min-width: 20ch }

:is(.actions, .steps) { list-style: none; font-size: 14px }
:is(.actions, .steps) > li { display: grid; align-items: baseline; gap: 2px 18px; padding: 9px 18px }
:is(.actions, .steps) > li + li { border-top: 1px solid var(--rule) }
.actions > li { grid-template-columns: 1fr auto }
.actions time, .took { color: var(--soft); font-size: 13px; text-align: right; font-variant-numeric: tabular-nums }
.actions blockquote, .steps details { grid-column: 1 / -1 }
.steps > li { grid-template-columns: minmax(0, 1fr) 30% 64px }
.what > span:first-child { display: inline-block }
.what > span:first-child::first-letter { text-transform: uppercase }
.steps strong { font-weight: 600 }
.steps small span { display: inline-block; margin-left: 8px; font-size: 12.5px }
.steps > li > svg { width: 100%; translate: 0 3px }
.steps rect { fill: var(--tone, var(--tool)) }
.steps .caller { opacity: .35 }
.steps circle { fill: var(--tone, var(--line)) }
.steps .facts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 280px), 1fr)); margin: 4px 0;
  padding: 12px 14px; border-radius: 8px; background: var(--page) }
${[1, 2, 3, 4, 5].map((depth) => `.depth-${depth} { margin-left: ${depth * 16}px }`).join("\n")}

@media (max-width: 760px) {
  main { padding: 22px 14px 56px }
  .top { flex-wrap: wrap; gap: 0 12px; padding: 8px 16px 0 }
  .top nav { order: 1; flex-basis: 100% }
  .top nav a { padding: 10px 0 }
  .brand span { display: none }
  .top form { flex: 1 1 0; justify-content: end }
  button, .button, input, select, textarea { min-height: 44px }
  .button { align-content: center }
  input, select, textarea { font-size: 16px !important }
  .body { grid-template-columns: minmax(0, 1fr) }
  .head, .question aside, .body > .value, .controls, .decision { padding-inline: 16px }
  .head { flex-wrap: wrap }
  .head h2 { flex-basis: auto }
  .list .head h2 { flex-basis: 100% }
  .standing { margin-left: auto }
  .heading > .switch { flex-basis: 100%; margin: 6px 0 }
  .switch a { flex: auto; text-align: center }
  .question aside { padding-block: 14px; border: 0; border-top: 1px solid var(--rule) }
  .keys { display: none }
  .several button { padding-inline: 10px }
  .remembered.list td:first-child { flex-basis: 100% }
  .question aside .facts { display: flex; gap: 10px 28px }
  .question .buttons > * { flex: 1 }
  .fields > div:has(.fields, .items, .lines, .json) { display: block }
  .filters { grid-template-columns: 1fr 1fr }
  .filters button { grid-column: 1 / -1 }
  .filters > * { min-width: 0 }
  thead { position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden }
  tbody tr { display: grid; gap: 4px 12px; padding: 12px 16px }
  tbody tr + tr { border-top: 1px solid var(--rule) }
  td { padding: 0; border: 0 }
  .narrow { display: inline }
  td small.code { display: block }
  td:empty { display: none }
  .list tbody tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 14px }
  .list tbody tr::after { content: ""; flex-basis: 100% }
  .list td:first-child { flex: 1 1 40% }
  .list td:nth-child(2) { text-align: right }
  .list td:nth-child(n + 3) { order: 1; color: var(--soft); font-size: 13px }
  .list td form { margin-top: 8px }
  .report td:not(:empty) { display: grid; grid-template-columns: 84px minmax(0, 1fr); align-items: baseline }
  .report td > span { grid-column: 2 }
  .report td::before { content: attr(data-label); color: var(--soft); font-size: 12.5px }
  .steps > li { grid-template-columns: minmax(0, 1fr) auto }
  .steps > li > svg { display: none }
}
`;
