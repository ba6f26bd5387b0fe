// Sorting, filtering and paging. The page is complete without them.
document.documentElement.classList.add("js");
addEventListener("DOMContentLoaded", () => {
  const PAGE = 200;
  const UNITS = { ns: 1e-9, "µs": 1e-6, ms: 1e-3, min: 60, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
  const filter = document.getElementById("filter"), unpick = document.getElementById("unpick");
  const words = new Intl.Collator("en", { numeric: true });
  let picked = null;

  // A shape counts its elements, "2x slower" is a half, and other text is no number.
  function amount(text) {
    if (/^\d+(x\d+)+(\/|$)/.test(text)) return text.split("/")[0].split("x").reduce((a, b) => a * b);
    const found = /^(-?\d[\d,.]*(?:e[-+]?\d+)?) ?(ns|µs|ms|min|[kMGT])?/.exec(text);
    const value = found ? found[1].replaceAll(",", "") * (UNITS[found[2]] ?? 1) : NaN;
    return text.includes("slower") ? 1 / value : value;
  }

  // A row also matches by its benchmark and caption, and by its case's id.
  function searchText(row, context) {
    return row.searchText ??= [context, ...[...row.cells].map(cell => cell.textContent.replace(/^rerun.* -k /, ""))].join(" ").toLowerCase();
  }

  function show(table) {
    const terms = table.section ? filter.value.toLowerCase().split(/\s+/).filter(term => term && term !== "-") : [];
    let matches = 0;
    for (const row of table.body.rows) {
      const number = row.dataset.case ?? row.id.slice("case-".length);
      const fits = (!picked || number === "" || picked.has(+number)) && terms.every(term =>
        term[0] === "-" ? !searchText(row, table.context).includes(term.slice(1)) : searchText(row, table.context).includes(term));
      row.hidden = !fits || ++matches > table.limit;
    }
    table.more.hidden = matches <= table.limit;
    table.more.textContent = `Show more of these ${matches.toLocaleString("en")} rows`;
    return matches;
  }

  function showAll() {
    const filled = new Set(tables.filter(show).map(table => table.section));
    for (const { section } of tables) if (section) section.hidden = !filled.has(section);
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
    show(table);
  }

  const tables = [...document.querySelectorAll("table")].map(element => {
    const section = element.closest(".filtered"), body = element.tBodies[0];
    const context = section?.dataset.about ?? "";
    const table = { section, context, body, rows: [...body.rows], limit: PAGE, more: document.createElement("button") };
    table.more.onclick = () => { table.limit *= 5; show(table); };
    element.parentNode.after(table.more);
    for (const heading of element.tHead.querySelectorAll("tr:last-child th")) {
      heading.tabIndex = 0;
      heading.onclick = () => sort(table, heading);
      heading.onkeydown = event => event.key === "Enter" && sort(table, heading);
    }
    return table;
  });

  for (const link of document.querySelectorAll("a[data-cases]")) link.onclick = event => {
    event.preventDefault();
    picked = new Set(link.dataset.cases.split(",").flatMap(run => {
      const [first, last = first] = run.split("-").map(Number);
      return Array.from({ length: last - first + 1 }, (_, step) => first + step);
    }));
    filter.value = "";
    unpick.textContent = `${picked.size} of the cases ×`;
    unpick.hidden = false;
    showAll();
    document.getElementById("results").scrollIntoView();
  };
  if (filter) {
    filter.oninput = showAll;
    unpick.onclick = () => { picked = null; unpick.hidden = true; showAll(); };
  }
  addEventListener("beforeprint", () => { for (const table of tables) table.limit = Infinity; showAll(); });
  showAll();
  document.documentElement.classList.add("ready");
});
