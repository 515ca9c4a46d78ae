/**
 * All of the console's script. Every page works without it. It says times in the reader's terms, keeps a page current,
 * sends a card's form without leaving the page, and adds the keys and the deciding of several at once.
 */
export const SCRIPT = `"use strict";
const REFRESH_MS = 2000;
/** A key that bounces must not decide the card that the focus has only just reached. */
const SETTLE_MS = 400;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en");
const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const waiting = () => all(".question:not(.gone)");
const selected = () => waiting().filter((card) => card.querySelector(".choose:checked"));
const { source } = document.querySelector("main").dataset;
const several = document.getElementById("several");
const versionOf = (part) => part.dataset.live || part.innerHTML;
const versions = new Map(all("[data-live]").map((part) => [part.id, versionOf(part)]));
let movedAt = 0;

function distance(instant) {
  const seconds = (instant - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 5 ? "in under a minute" : "just now";
}

function showTimes() {
  for (const time of all("time")) {
    const instant = new Date(time.dateTime);
    const text = time.className === "relative" ? distance(instant) : date.format(instant);
    time.title = date.format(instant);
    if (time.textContent !== text) time.textContent = text;
  }
}

function replaceChanged(fresh) {
  for (const { id } of all("[data-live]")) {
    const [part, next] = [document, fresh].map((page) => page.getElementById(id));
    if (!next || versionOf(next) === versions.get(id)) continue;
    versions.set(id, versionOf(next));
    for (const open of all("details[open][id]", part)) fresh.getElementById(open.id)?.toggleAttribute("open", true);
    part.replaceWith(next.cloneNode(true));
  }
}

function setGone(card, isGone) {
  card.classList.toggle("gone", isGone);
  for (const control of all("button, input", card)) control.disabled = isGone;
  countSelected();
}

// No card moves or leaves, so a click meant for one can never land on another, and nothing typed is lost.
function reconcile(list, fresh) {
  const cards = new Map(all("#questions > *", fresh).map((card) => [card.id, card]));
  for (const card of list.children) setGone(card, !cards.delete(card.id) || card.matches(".decided"));
  list.append(...cards.values());
  for (const row of all("[data-card]", fresh)) {
    const card = document.getElementById(row.dataset.card);
    const badge = row.querySelector(".badge");
    for (const place of card ? all(badge.textContent === "Rejected" ? ".standing" : ".standing, .outcome", card) : []) {
      if (!badge.isEqualNode(place.firstChild)) place.replaceChildren(badge.cloneNode(true));
    }
  }
}

async function refresh() {
  const seen = [document.getElementById("history")?.dataset.live ?? "none", ...waiting().map(({ id }) => id)];
  const response = await fetch(source, { headers: { "touba-refresh": seen.join(" ") } });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (fresh.querySelector(".sign-in")) return endSession();
  document.title = fresh.title;
  replaceChanged(fresh);
  reconcile(document.getElementById("questions"), fresh);
}

function endSession() {
  sessionStorage.ended = "yes";
  location.assign(source);
}

async function update() {
  if (source) {
    const trouble = await refresh().then(() => "", () => "Touba is not answering, so this page may be out of date.");
    const status = document.getElementById("connection");
    if (status.textContent !== trouble) status.textContent = trouble;
  }
  showTimes();
}

async function keepCurrent() {
  await update();
  setTimeout(keepCurrent, document.hidden ? 10 * REFRESH_MS : REFRESH_MS);
}

function say(card, tone, ...words) {
  const said = card.querySelector(".said");
  said.className = "said " + tone;
  said.replaceChildren(words.filter(Boolean).join(" "), Object.assign(document.createElement("span"), { className: "outcome" }));
}

/** Sends a card's form, and gives whether the card is settled. */
async function send(card, button) {
  if (card.matches(".gone, .sending")) return false;
  card.classList.add("sending");
  say(card, "muted", "Sending…");
  const body = new URLSearchParams(new FormData(button.form, button));
  const response = await fetch(button.form.action, { method: "POST", body, headers: { accept: "application/json" } }).catch(() => {});
  const told = await response?.json().catch(() => {});
  card.classList.remove("sending");
  if (response?.status === 401) return endSession();
  if (told?.tone === "done") {
    say(card, "guarded", told.text, told.help);
    card.classList.add("decided");
    setGone(card, true);
    sessionStorage.removeItem(card.id);
    return true;
  }
  if (told) say(card, told.needsConfirming ? "open" : "refused", told.text, told.help);
  else say(card, "refused", "Touba did not take that, and it may not be recorded. Load the page again to see.");
  card.querySelector(":scope > details")?.toggleAttribute("open", true);
  if (told?.needsConfirming) card.querySelector(".confirmation").hidden = false;
  return false;
}

async function decide(cards, decision) {
  for (const card of cards) {
    const button = card.querySelector("button[value=" + decision + "]");
    if (!button || !await send(card, button)) return false;
  }
  update();
  return true;
}

function countSelected() {
  if (!several) return;
  const count = selected().length;
  for (const button of all("button", several)) {
    button.disabled = count === 0;
    button.textContent = button.dataset.verb + " " + count;
  }
  document.getElementById("all").checked = count > 0 && count === all(".choose:enabled").length;
}

function move(from, step) {
  const cards = all(".question");
  const at = cards.indexOf(from);
  const next = (step > 0 ? cards.slice(at + 1) : cards.slice(0, Math.max(at, 0)).reverse()).find((card) => !card.matches(".gone"));
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: several ? "nearest" : "start" });
}

async function onKey(event) {
  const { key, target } = event;
  const card = target.closest(".question");
  if (key === "Escape") return card?.focus();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;
  if (key === "j" || key === "k") return move(card, key === "j" ? 1 : -1);
  if (!card || event.repeat) return;
  const details = card.querySelector(":scope > details");
  if (key === "o") details?.toggleAttribute("open");
  if (key === "x") card.querySelector(".choose")?.click();
  if (key === "c") {
    event.preventDefault();
    details?.toggleAttribute("open", true);
    card.querySelector("textarea")?.focus();
  }
  const decision = { a: "approved", r: "rejected" }[key];
  if (!decision || performance.now() - movedAt < SETTLE_MS || !await decide([card], decision)) return;
  move(card, 1);
  movedAt = performance.now();
}

document.addEventListener("keydown", onKey);
document.addEventListener("submit", (event) => {
  const card = event.target.closest(".question");
  if (event.target.action.endsWith("/sign-out")) sessionStorage.clear();
  if (!card) return;
  event.preventDefault();
  send(card, event.submitter).then((isSettled) => {
    if (isSettled && card.contains(document.activeElement)) card.focus({ preventScroll: true });
    update();
  });
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".question textarea")) sessionStorage[target.closest(".question").id] = target.value;
  if (target.id === "all") all(".choose:enabled").forEach((box) => box.checked = target.checked);
  countSelected();
});
several?.addEventListener("click", ({ target }) => target.matches("button") && decide(selected(), target.value));
// After Back, a browser puts what was last typed into the filters, over the rows of what was searched before.
addEventListener("pageshow", () => {
  document.querySelector(".filters")?.reset();
  for (const zone of all("[name=zone]")) zone.value = date.resolvedOptions().timeZone;
});

document.documentElement.classList.add("has-script");
for (const box of all(".question textarea")) box.value ||= sessionStorage[box.closest(".question").id] ?? "";
if (sessionStorage.ended && document.querySelector(".sign-in")) {
  const textContent = "Your session has ended, and nothing more was recorded. What you typed will be there when you have signed in.";
  document.querySelector("h1").after(Object.assign(document.createElement("p"), { className: "notice open", textContent }));
}
sessionStorage.removeItem("ended");
showTimes();
setTimeout(keepCurrent, REFRESH_MS);
`;
