// Filters. A row must match every term: a word, key=value, or either after a minus to exclude it.
const escaped = text => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");

// A row also matches by its benchmark and caption, and by its case's id.
function textOf(row, table) {
  const cells = () => [...row.cells].map(cell => cell.textContent.replace(/^rerun.* -k /, ""));
  return row.searchText ??= [table.about, ...cells()].join(" ").toLowerCase();
}

// A whole word if any row has it, so that relu is not fuse_add_relu; else the start of one.
// Never the middle: int8 is not uint8, nor is 100 the start of 1000.
function wordTest(filter, word) {
  const text = escaped(word.replace(/^\d\d?\d?(,\d{3})+$/, number => number.replaceAll(",", "")));
  const patterns = [
    String.raw`(?<![\p{L}\d_]|\d\.)${text}(?![\p{L}\d_]|\.\d)`,
    /^\d/.test(word) ? String.raw`(?<![\d.])${text}` : /^\p{L}/u.test(word) ? String.raw`(?<!\p{L})${text}` : text,
  ];
  if (/\d$/.test(word)) patterns[1] += String.raw`(?!\d)`;
  const [whole, start] = patterns.map(pattern => new RegExp(pattern, "u"));
  const isWhole = filter.tables.some(table => table.rows.some(row => whole.test(textOf(row, table))));
  return (row, table) => (isWhole ? whole : start).test(textOf(row, table));
}

// A row of timings holds several implementations, so what other tables have in a column is in its cells.
const kindsIn = selector => row => all(selector, row).map(cell => cell.classList[cell.classList.length - 1]);
const IN_TIMINGS = new Map([
  ["verdict", kindsIn(".faint + td:not(.first, .rerun)")],
  ["status", row => kindsIn(".first")(row).map(kind => ["n", "checked"].includes(kind) ? "ok" : kind)],
  ["implementation", (row, table) => all(".groups th > span", table.element)
    .map(name => name.textContent.replace(/ baseline$/, ""))],
]);

// Of any key of the row's case, whether or not the table shows it, or of any column.
function valueTest(filter, name, value) {
  const key = filter.keyOf(name), values = filter.values.get(key);
  const wanted = [value, value === "null" ? "none" : value.replaceAll(",", "")];
  const columns = new Map(filter.tables.map(table =>
    [table, table.headings.filter(heading => filter.keyOf(heading.textContent.toLowerCase()) === key)]));
  const inCells = IN_TIMINGS.get(key);
  if (values === undefined && !inCells && ![...columns.values()].flat().length) return null;
  // An op or a tensor may be written without its file.
  const fits = text => [text, text.split(/[:#]/).at(-1)].some(form => wanted.includes(form.toLowerCase()));
  return (row, table) =>
    fits((Array.isArray(values) ? values[caseOf(row)] : values) ?? "") ||
    columns.get(table).some(heading => fits(row.cells[heading.cellIndex].textContent.trim())) ||
    Boolean(inCells && table.element.matches(".timings") && inCells(row, table).some(fits));
}

function termTest(filter, term) {
  const [, minus, word] = /^(-?)(.*)/.exec(term), [, name, value] = /^([^=]+)=(.*)/.exec(word) ?? [];
  if (!word || value === "") return () => true;  // it is still being typed
  const test = (name && valueTest(filter, name, value)) || wordTest(filter, word);
  return (row, table) => test(row, table) !== Boolean(minus);
}

function applyFilter(filter) {
  const text = filter.input.value.trim(), cases = new Set();
  const tests = text.toLowerCase().split(/\s+/).map(term => termTest(filter, term));
  for (const table of filter.tables) {
    for (const row of table.rows) {
      row.isFilteredOut = !tests.every(test => test(row, table));
      if (!row.isFilteredOut) cases.add(caseOf(row));
    }
    page(table);
  }
  for (const [section, ofSection] of filter.sections) {
    const first = ofSection.find(table => table.count);
    section.hidden = Boolean(text) && !first;
    if (text && first) unfold(first.frame);
  }
  filter.status.textContent = text && `${counted(cases.size, "case")} of ${filter.total.toLocaleString("en")}`;
  filter.nothing.hidden = !text || cases.size > 0;
  filter.nothing.textContent = `No row matches “${text}”. Try fewer words, or a key and its whole value, such as dtype=float32.`;
}

function unfold(element) {
  element.closest("details")?.setAttribute("open", "");
}

const filters = all(".filter").map(bar => {
  const facts = JSON.parse(bar.querySelector("script").textContent);
  const aliases = new Map(Object.entries(facts.aliases));
  const own = tables.filter(table => bar.parentNode.contains(table.frame) && table.frame.closest(".filtered"));
  for (const table of own) {
    const implementations = all(".groups th", table.element).map(heading => heading.textContent);
    table.about = [table.frame.closest(".filtered").dataset.about, ...implementations].join(" ");
  }
  const filter = {
    bar,
    input: bar.querySelector("input"),
    status: bar.appendChild(make("output")),
    nothing: make("p", { className: "notice no-match", hidden: true }),
    tables: own,
    sections: Map.groupBy(own, table => table.frame.closest(".filtered")),
    total: new Set(own.flatMap(table => table.rows.map(caseOf))).size,
    values: new Map(Object.entries(facts.values).map(([key, values]) => [key.toLowerCase(), values])),
    keyOf: name => aliases.get(name) ?? name,
  };
  bar.after(filter.nothing);
  return filter;
});
