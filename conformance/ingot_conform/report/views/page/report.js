// The view and its filters live in the address, so a filtered page can be linked to.
// Without this script the page shows every section, unfiltered.
const sections = [...document.querySelectorAll("main > section")];
const OPEN_AT_MOST = 3;

function filter(section) {
  const form = section.querySelector("form");
  if (!form) return;
  const { q, ...chosen } = Object.fromEntries(new FormData(form));
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = Object.entries(chosen).filter(([, value]) => value);
  const rows = [...section.querySelectorAll("[data-facets]")];
  for (const row of rows) {
    row.facets ??= JSON.parse(row.dataset.facets);
    row.words ??= row.textContent.toLowerCase();
    row.hidden = !(
      wanted.every(([name, value]) => row.facets[name].includes(value)) &&
      words.every((word) => row.words.includes(word))
    );
  }
  const shown = rows.filter((row) => !row.hidden);
  if (shown.length <= OPEN_AT_MOST) for (const row of shown) row.open = true;
  form.querySelector("output").value = `${shown.length} of ${rows.length}`;
  section.querySelector(".empty").hidden = shown.length > 0;
}

function follow() {
  const state = new URLSearchParams(location.hash.slice(1));
  const current = sections.find((section) => section.id === state.get("view")) ?? sections[0];
  for (const section of sections) section.hidden = section !== current;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.dataset.view === current.id ? "page" : null;
  }
  for (const field of current.querySelectorAll("form [name]")) {
    field.value = state.get(field.name) ?? "";
  }
  filter(current);
}

for (const form of document.forms) {
  const section = form.closest("section");
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    location.hash = `view=${section.id}`;
  });
  form.addEventListener("input", () => {
    const filled = [...new FormData(form)].filter(([, value]) => value);
    history.replaceState(null, "", `#${new URLSearchParams([["view", section.id], ...filled])}`);
    filter(section);
  });
}
addEventListener("hashchange", () => {
  follow();
  // A row far down another view leads to the top of its cases.
  if (!document.getElementById("cases").hidden) {
    document.querySelector("nav").scrollIntoView({ block: "nearest" });
  }
});
document.body.classList.add("live");
follow();
