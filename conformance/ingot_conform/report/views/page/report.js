// The view, its filters and the open cases live in the address, so any state can be linked to.
// Without this script the page shows every section, unfiltered.
const sections = [...document.querySelectorAll("main > section")];
const nav = document.querySelector("nav");
const notice = document.querySelector(".notice");
const OPEN_AT_MOST = 3;
// By address, the link by which it was left, which gets the focus again on the way back.
const leftBy = new Map();
// A tab leads back to its view as that was left, with the filters that views have in common.
const lastState = new Map();
const commonFilters = new Map([["backend", ""], ["versus", ""], ["basis", ""]]);
let isTyping = false;

const count = (rows) => rows.length.toLocaleString("en");
const readAddress = () => new URLSearchParams(location.hash.slice(1));
const fieldOf = (section, name) => section.querySelector("form")?.elements.namedItem(name);
const caseRows = [...document.querySelectorAll("details[data-case]")];

// What the terminal prints around a cause, and the page does not.
const FRAMING = /^(fix first|then):( likely)?|, and \d+ more:| \(\d+ cases?\)/g;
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

function filter(section, openCases) {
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
  const named = shown.filter((row) => openCases.includes(row.dataset.case));
  const first = shown.length <= OPEN_AT_MOST ? shown : shown.slice(0, filters.cause ? 1 : 0);
  const opened = new Set(named.length ? named : first);
  for (const row of rows) row.toggleAttribute("open", opened.has(row));
  form.querySelector("output").value = `${count(shown)} of ${count(rows)}`;
  section.querySelector(".empty").hidden = shown.length > 0;
}

// The view that the address names or, if it names none, the first that has all its filters.
function viewOf(state) {
  const named = sections.find((section) => section.id === state.get("view"));
  const filters = [...state].filter(([name, value]) => name !== "view" && value);
  if (named || !filters.length) return named ?? sections[0];
  const offers = (field, value) =>
    field && (!field.options || [...field.options].some((option) => option.value === value));
  const fits = (section) => filters.every(([name, value]) => offers(fieldOf(section, name), value));
  return sections.find(fits) ?? document.getElementById("cases");
}

// Puts one part of the address into the view's form. Returns what is wrong with it, if anything.
function apply(section, name, value) {
  const lacking = `This report has no ${name} “${value}”.`;
  if (name === "view") return value === section.id ? "" : lacking;
  if (name === "case" && section.id === "cases") {
    return caseRows.some((row) => row.dataset.case === value) ? "" : lacking;
  }
  const field = fieldOf(section, name);
  if (!field) return `This view has no filter “${name}”.`;
  field.value = value;
  if (field.value === value) return "";
  field.add(Object.assign(new Option(value, value, false, true), { className: "unknown" }));
  return lacking;
}

function updateTabs(current, state) {
  lastState.set(current.id, state);
  for (const name of commonFilters.keys()) {
    if (fieldOf(current, name)) commonFilters.set(name, state.get(name));
  }
  for (const section of sections) {
    const target = new URLSearchParams({ view: section.id });
    for (const [name, value] of lastState.get(section.id) ?? []) {
      if (name !== "view" && !commonFilters.has(name)) target.append(name, value);
    }
    for (const [name, value] of commonFilters) {
      if (value && fieldOf(section, name)) target.set(name, value);
    }
    const tab = nav.querySelector(`[data-view=${section.id}]`);
    tab.hash = target;
    tab.ariaCurrent = section === current ? "page" : null;
  }
}

// Shows what the address asks for, and says what of that this report lacks.
function follow() {
  for (const option of document.querySelectorAll("option.unknown")) option.remove();
  const state = readAddress();
  const current = viewOf(state);
  for (const section of sections) section.hidden = section !== current;
  for (const field of current.querySelectorAll("form [name]")) {
    if (!state.get(field.name)) field.value = "";
  }
  const faults = [...state].map(([name, value]) => value && apply(current, name, value));
  notice.textContent = faults.filter(Boolean).join(" ");
  notice.hidden = !notice.textContent;
  filter(current, state.getAll("case"));
  updateTabs(current, state);
  return current;
}

// Scrolls to the case that was opened last or, without one, to the tabs. Returns that case.
function reveal() {
  const name = readAddress().getAll("case").at(-1);
  const row = caseRows.find((row) => row.dataset.case === name && row.checkVisibility());
  (row ?? nav).scrollIntoView();
  return row?.firstElementChild;
}

function arrive() {
  isTyping = false;
  const section = follow();
  const active = document.activeElement;
  const link = leftBy.get(location.hash);
  if (active.closest("form")?.checkVisibility()) return;
  if (nav.contains(active)) return nav.querySelector("[aria-current]").focus();
  if (link?.checkVisibility()) return link.focus();
  const first = section.querySelector(".table > a:not([hidden]), details:not([hidden]) > summary");
  (reveal() ?? first ?? section).focus();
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
    const open = [...readAddress()].filter(([name]) => name === "case");
    const filled = [...new FormData(form)].filter(([, value]) => value);
    remember([...filled, ...open], event.target.name === "q");
  });
}
// Opening or closing a case changes the address, without a step in the history.
for (const row of caseRows) {
  row.firstElementChild.addEventListener("click", () => {
    const state = readAddress();
    state.set("view", "cases");
    state.delete("case");
    const others = caseRows.filter((other) => other !== row && other.open && !other.hidden);
    for (const open of row.open ? others : [...others, row]) state.append("case", open.dataset.case);
    history.replaceState(null, "", `#${state}`);
    updateTabs(row.closest("section"), state);
  });
}
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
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
if (location.hash) reveal();
