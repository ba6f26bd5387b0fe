// The address holds what is filtered and marked, so Back, a reload and a shared link all keep it.
// It reads #TARGET&rows=0-3,7&filter=TEXT, where TARGET is the id to scroll to.
const results = filters.find(filter => filter.input.id === "filter");
const marks = make("span", { className: "marks", hidden: true });
const next = make("button", { title: "Go to the next marked rows" });
const unpick = make("button", { id: "unpick", textContent: "Unmark" });
marks.append(next, unpick);
results?.bar.append(marks);

function readAddress(hash = location.hash) {
  const [target, ...rest] = hash.slice(1).split("&");
  return { ...Object.fromEntries(new URLSearchParams(rest.join("&"))), target };
}

function addressOf({ target, ...settings }) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value));
  return `#${target}${query.size ? "&" : ""}${query.toString().replaceAll("%2C", ",")}`;
}

function markRows(text = "") {
  const rows = results.tables.flatMap(table => table.rows), cases = new Set();
  const wanted = new Uint8Array(1 + rows.reduce((most, row) => Math.max(most, caseOf(row) || 0), 0));
  for (const run of text.split(",").filter(Boolean)) {
    const [first, last = first] = run.split("-").map(Number);
    wanted.fill(1, first, last + 1);
  }
  for (const row of rows) {
    const number = caseOf(row), isMarked = wanted[number] === 1;
    row.classList.toggle("marked", isMarked);
    if (isMarked) cases.add(number);
    if (isMarked && row.id) unfold(row);
  }
  marks.hidden = !cases.size;
  next.textContent = `${cases.size.toLocaleString("en")} marked ↓`;
}

function showAddress() {
  const address = readAddress();
  if (results) markRows(address.rows);
  for (const filter of filters) {
    filter.input.value = address[filter.input.id] ?? "";
    applyFilter(filter);
  }
  fitTables();
}

let revealed;
function reveal(element) {
  if (!element) return;
  revealed = element;
  element.hidden = false;  // a row may be beyond its table's first page
  unfold(element);
  fitTables();
  element.scrollIntoView({ block: element.matches("tr") ? "center" : "start" });
  const frame = element.closest(".scroll");
  if (frame?.scrollHeight > frame?.clientHeight) frame.scrollIntoView();  // and so its headings
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

// An entry of the history that was shown before has a state, and the browser restores its place.
function arrive() {
  showAddress();
  if (history.state) return;
  reveal(document.getElementById(readAddress().target));
  history.replaceState("shown", "");
}

// The browser restores the place but not the focus, from which Tab goes on.
function restoreFocus() {
  const element = links[history.state.link] ?? document.getElementById(readAddress().target) ?? document.querySelector("h1");
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function go(address) {
  const hash = addressOf(address);
  history[hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  arrive();
}

for (const link of all("a[data-cases][href*='#']")) {
  link.setAttribute("href", `${link.getAttribute("href")}&rows=${link.dataset.cases}`);
}
const links = all("a[href^='#']");
for (const link of links) link.addEventListener("click", event => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState({ link: links.indexOf(link) }, "");
  // The contents keep the filter, unless it hides their target. A claim's rows are never filtered.
  const address = readAddress(link.hash), isHidden = document.getElementById(address.target)?.closest("[hidden]");
  go(link.dataset.cases || isHidden ? address : { ...readAddress(), ...address });
});
for (const filter of filters) filter.input.oninput = () => {
  const address = addressOf({ ...readAddress(), [filter.input.id]: filter.input.value });
  const wasStuck = filter.bar.parentNode.getBoundingClientRect().top < 0;
  applyFilter(filter);
  fitTables();
  if (wasStuck) filter.bar.parentNode.scrollIntoView();
  history.replaceState("shown", "", address);
};
next.onclick = () => {
  const starts = all("tr.marked[id]:not([hidden], .marked:not([hidden]) + *)");
  const isLater = row => revealed?.compareDocumentPosition(row) & Node.DOCUMENT_POSITION_FOLLOWING;
  reveal(starts.find(isLater) ?? starts[0]);
  next.focus({ preventScroll: true });
};
unpick.onclick = () => {
  history.pushState("shown", "", addressOf({ ...readAddress(), target: "", rows: "" }));
  showAddress();
  results.input.focus({ preventScroll: true });
};
addEventListener("popstate", () => { arrive(); restoreFocus(); });
document.documentElement.classList.add("ready");
arrive();
