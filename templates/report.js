// Sorting, filtering, marking and paging. The page is complete without them.
document.documentElement.classList.add("js");
addEventListener("DOMContentLoaded", () => {
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
{% include "tables.js" %}
{% include "filter.js" %}
{% include "address.js" %}
{% include "charts.js" %}
});
