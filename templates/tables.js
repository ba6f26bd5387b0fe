// Tables: sorting, paging, headings that stay in view, and the command that reruns a row.
const PAGE = 200;
const UNITS = { ns: 1e-9, "µs": 1e-6, ms: 1e-3, min: 60, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
const words = new Intl.Collator("en", { numeric: true });
const caseOf = row => parseInt(row.dataset.case ?? row.id.slice("case-".length));

// A shape counts its elements, "2x slower" is a half, and other text is no number.
function amount(text) {
  if (/^\d+(x\d+)+(\/|$)/.test(text)) return text.split("/")[0].split("x").reduce((a, b) => a * b);
  const found = /^(-?\d[\d,.]*(?:e[-+]?\d+)?) ?(ns|µs|ms|min|[kMGT])?/.exec(text);
  const value = found ? found[1].replaceAll(",", "") * (UNITS[found[2]] ?? 1) : NaN;
  return text.includes("slower") ? 1 / value : value;
}

// Shows the first of the rows that the filter left, and all that are marked.
function page(table) {
  let count = 0, first;
  for (const row of table.body.rows) {
    row.hidden = row.isFilteredOut || (++count > table.limit && !row.classList.contains("marked"));
    if (!row.hidden) first ??= row;
  }
  table.count = count;
  table.frame.hidden = !count;
  table.more.hidden = count <= table.limit;
  table.more.textContent = `Show more of these ${counted(count, "row")}`;
  if (first) makeTabStop(table, first);
}

// Tab passes a table's rerun buttons in one step, and the arrow keys move among them.
const rerunOf = row => row?.querySelector(".rerun > button");
function makeTabStop(table, row) {
  table.tabStop?.setAttribute("tabindex", -1);
  table.tabStop = rerunOf(row);
  table.tabStop?.removeAttribute("tabindex");
}

function stepRows(table, event) {
  const way = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  let row = event.target.closest("tr");
  if (!way || !rerunOf(row)) return;
  event.preventDefault();
  do row = row[way]; while (row?.hidden);
  rerunOf(row)?.focus();
}

// Ascending, descending, and then the plan's order again.
function sort(table, heading) {
  const way = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  const keyed = table.rows.map(row => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, value: amount(text) };
  });
  if (way) {
    heading.setAttribute("aria-sort", way);
    const sign = way === "ascending" ? 1 : -1;
    keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value || words.compare(a.text, b.text)));
  }
  table.body.replaceChildren();
  for (const { row } of keyed) table.body.append(row);
  page(table);
}

const tables = all(".scroll > table:has(thead):has(tbody)").map(element => {
  const body = element.tBodies[0], headings = all("tr:last-child th", element.tHead);
  const table = { element, body, headings, frame: element.parentNode, rows: [...body.rows], limit: PAGE };
  table.more = make("button", { className: "more", onclick() { table.limit *= 5; page(table); fitTables(); } });
  table.frame.after(table.more);
  table.frame.before(make("p", { className: "sideways", textContent: "Scroll sideways for more columns" }));
  for (const heading of headings.filter(heading => heading.textContent.trim())) {
    const button = make("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.onclick = () => sort(table, heading);
  }
  for (const button of all(".rerun > button", body)) button.tabIndex = -1;
  body.addEventListener("focusin", event => makeTabStop(table, event.target.closest("tr")));
  // A browser does not scroll to a control that is partly in view, or is under a key column.
  element.addEventListener("focusin", ({ target }) => {
    if (target.matches(":not([popover]) > button:focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  body.addEventListener("keydown", event => stepRows(table, event));
  page(table);
  return table;
});

// A table that is too wide scrolls in a frame of its own, where its key columns stay in view.
function fitTables() {
  const sizes = tables.map(({ element, frame, headings }) => ({
    room: frame.offsetWidth,
    width: element.offsetWidth,
    keys: headings.filter(heading => heading.matches(".key")).map(heading => heading.getBoundingClientRect().width),
  }));
  tables.forEach(({ frame }, index) => {
    const { room, width, keys } = sizes[index];
    frame.classList.toggle("fits", width <= room);
    let left = 0, kept = 0;
    keys.forEach((key, column) => {
      const stays = !column || left + key < 0.6 * room;
      frame.style.setProperty(`--key-${column + 1}`, stays ? `${left}px` : "auto");
      left += key;
      if (stays) kept = left;
    });
    frame.style.setProperty("--keys", `${kept}px`);
  });
}
addEventListener("resize", fitTables);

addEventListener("toggle", ({ target }) => {
  if (target.matches("details")) fitTables();
  if (!target.matches(".rerun :popover-open")) return;
  const copy = target.querySelector("button") ?? target.appendChild(make("button"));
  copy.textContent = "Copy";
  copy.onclick = () => {
    getSelection().selectAllChildren(target.querySelector("code"));
    // Unlike navigator.clipboard, this works in a page that is served over plain HTTP.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  copy.focus();
}, { capture: true });

addEventListener("beforeprint", () => {
  for (const table of tables) { table.limit = Infinity; page(table); }
});
