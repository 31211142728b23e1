// The view and its filters live in the address, so a filtered page can be linked to.
// Without this script the page shows every section, unfiltered.
const sections = [...document.querySelectorAll("main > section")];
const nav = document.querySelector("nav");
const notice = document.querySelector(".notice");
const OPEN_AT_MOST = 3;
// By address, the link by which it was left, which gets the focus again on the way back.
const leftBy = new Map();
let isTyping = false;

// What the terminal prints around a cause, and the page does not.
const FRAMING = /^(fix first|then):|, and \d+ more:| \(\d+ cases?\)/g;
const plain = (text) =>
  text.toLowerCase().replaceAll("`", "").replace(FRAMING, " ").replace(/\s+/g, " ").trim();

// A row's facets are its own and then each backend's. One backend must meet all the filters.
function passes(row, { backend, ...filters }, backends) {
  const [shared, ...all] = (row.facets ??= JSON.parse(row.dataset.facets));
  const columns = backend ? all.filter((_, at) => backends[at] === backend) : all;
  const meets = (own) =>
    Object.entries(filters).every(
      ([name, value]) => !value || shared[name]?.includes(value) || own[name]?.includes(value),
    );
  return columns.some(meets) && (filters.show !== "passing" || columns.every(meets));
}

// The rows that hold the whole phrase or, if none does, all of its words.
function search(rows, query) {
  const phrase = plain(query);
  if (!phrase) return rows;
  for (const row of rows) {
    const unseen = [...row.querySelectorAll("[data-words]")].map((part) => part.dataset.words);
    row.words ??= plain([row.textContent, ...unseen].join(" "));
  }
  const exact = rows.filter((row) => row.words.includes(phrase));
  const words = phrase.split(" ").filter((word) => !/^[-+]$/.test(word));
  return exact.length ? exact : rows.filter((row) => words.every((w) => row.words.includes(w)));
}

function filter(section) {
  const form = section.querySelector("form");
  if (!form) return;
  const { q, ...filters } = Object.fromEntries(new FormData(form));
  const backends = [...(form.elements.backend ?? [])].slice(1).map((option) => option.value);
  const rows = [...section.querySelectorAll("[data-facets]")];
  const shown = search(rows.filter((row) => passes(row, filters, backends)), q);
  const kept = new Set(shown);
  for (const row of rows) row.hidden = !kept.has(row);
  for (const result of section.querySelectorAll(".result")) {
    const chosen = [filters.backend, filters.versus].includes(result.dataset.backend);
    result.hidden = Boolean(filters.backend) && !chosen;
  }
  const opened = shown.length <= OPEN_AT_MOST ? shown : shown.slice(0, filters.cause ? 1 : 0);
  for (const row of opened) row.open = true;
  form.querySelector("output").value = `${shown.length} of ${rows.length}`;
  section.querySelector(".empty").hidden = shown.length > 0;
}

// Shows what the address asks for, and says what of that this report lacks.
function follow() {
  const state = new URLSearchParams(location.hash.slice(1));
  const current = sections.find((section) => section.id === state.get("view")) ?? sections[0];
  for (const section of sections) section.hidden = section !== current;
  for (const tab of nav.children) tab.ariaCurrent = tab.dataset.view === current.id ? "page" : null;
  for (const option of document.querySelectorAll("option.unknown")) option.remove();
  const known = new Set(state.get("view") === current.id ? ["view"] : []);
  for (const field of current.querySelectorAll("form [name]")) {
    const value = state.get(field.name) ?? "";
    field.value = value;
    if (field.value === value) known.add(field.name);
    else field.add(Object.assign(new Option(value, value, false, true), { className: "unknown" }));
  }
  const unknown = [...state].filter(([name, value]) => value && !known.has(name));
  const named = unknown.map(([name, value]) => `${name} “${value}”`).join(" and no ");
  notice.textContent = named && `This report has no ${named}.`;
  notice.hidden = !named;
  filter(current);
  return current;
}

function arrive() {
  isTyping = false;
  const section = follow();
  const active = document.activeElement;
  const link = leftBy.get(location.hash);
  if (active.closest("form")?.checkVisibility()) return;
  if (nav.contains(active)) return nav.querySelector("[aria-current]").focus();
  if (link?.checkVisibility()) return link.focus();
  nav.scrollIntoView();
  const first = section.querySelector(".table > a:not([hidden]), details:not([hidden]) > summary");
  (first ?? section).focus();
}

for (const form of document.forms) {
  const section = form.closest("section");
  // Each change is a step in the history, and so is each stretch of typing.
  const remember = (filled, byTyping) => {
    const address = `#${new URLSearchParams([["view", section.id], ...filled])}`;
    const isNew = address !== location.hash && !(byTyping && isTyping);
    history[isNew ? "pushState" : "replaceState"](null, "", address);
    isTyping = byTyping;
    follow();
  };
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    remember([], false);
  });
  form.addEventListener("input", (event) => {
    remember([...new FormData(form)].filter(([, value]) => value), event.target.name === "q");
  });
}
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || nav.contains(link)) return;
  // A clause leads to the cases of the backend that was chosen among the clauses.
  const backend = link.closest("section")?.querySelector("[name=backend]");
  if (backend) {
    const state = new URLSearchParams(link.hash.slice(1));
    backend.value ? state.set("backend", backend.value) : state.delete("backend");
    link.hash = state;
  }
  leftBy.delete(link.hash);
  if (link.hash === location.hash) arrive();
  else leftBy.set(location.hash, link);
});
addEventListener("hashchange", arrive);
history.scrollRestoration = "manual";
document.body.classList.add("live");
follow();
if (location.hash) nav.scrollIntoView();
