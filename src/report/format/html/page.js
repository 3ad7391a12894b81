// Filters and sorts the findings of the HTML report. The filter is kept in the address after "#",
// so that a link can open the page at one team's findings. Text is never parsed as markup.
"use strict";

// A browser takes seconds to lay out many thousands of rows.
const PAGE_SIZE = 500;
const COLUMNS = ["namespace", "workload", "policy", "result"];

const section = document.getElementById("findings");
const table = section.querySelector("table");
const findings = Array.from(table.tBodies[0].rows, row => ({
  row,
  values: COLUMNS.map((name, column) => row.cells[column].dataset.value),
  text: Array.from(row.cells, cell => cell.textContent).join(" ").toLowerCase(),
}));

const form = document.createElement("form");
const count = document.createElement("output");
const more = element("button", {id: "more", textContent: "Show more"});
let limit = PAGE_SIZE;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function currentState() {
  return new URLSearchParams(location.hash.slice(1));
}

function setState(name, value) {
  const state = currentState();
  if (value) {
    state.set(name, value);
  } else {
    state.delete(name);
  }
  location.replace(`#${state}`);
}

function matches(finding, wanted, words) {
  return wanted.every((value, column) => !value || value === finding.values[column]) &&
    words.every(word => finding.text.includes(word));
}

// A sort of "-policy" is by policy, descending. Ties go by the columns from left to right.
function comparator(sort) {
  const {compare} = new Intl.Collator("en", {numeric: true});
  const sign = sort.startsWith("-") ? -1 : 1;
  const order = [Math.max(COLUMNS.indexOf(sort.replace("-", "")), 0), ...COLUMNS.keys()];
  return (a, b) => {
    const column = order.find(index => a.values[index] !== b.values[index]);
    return column === undefined ? 0 : sign * compare(a.values[column], b.values[column]);
  };
}

function render() {
  const state = currentState();
  const sort = state.get("sort") || COLUMNS[0];
  const wanted = COLUMNS.map(name => state.get(name));
  const words = (state.get("text") || "").toLowerCase().split(/\s+/);
  const found = findings.filter(finding => matches(finding, wanted, words)).sort(comparator(sort));
  const body = document.createElement("tbody");
  found.slice(0, limit).forEach(finding => body.append(finding.row));
  table.tBodies[0].replaceWith(body);

  more.hidden = found.length <= limit;
  count.textContent = `${found.length} of ${findings.length} findings` +
    (more.hidden ? "" : `; the first ${limit} are shown`);
  for (const control of form.querySelectorAll("input, select")) {
    const value = state.get(control.name) || "";
    // A link may name a value that has no finding, and the control must still show it.
    if (control.options && !Array.from(control.options).some(option => option.value === value)) {
      control.add(new Option(value, value));
    }
    if (control !== document.activeElement) {
      control.value = value;
    }
  }
  COLUMNS.forEach((name, column) => table.tHead.rows[0].cells[column].setAttribute("aria-sort",
    sort === name ? "ascending" : sort === `-${name}` ? "descending" : "none"));
}

function addControls() {
  form.append(element("input", {type: "search", name: "text", placeholder: "Search",
    ariaLabel: "Search"}));
  COLUMNS.forEach((name, column) => {
    const select = element("select", {name, ariaLabel: name});
    const values = new Set(findings.map(finding => finding.values[column]));
    select.add(new Option(`Any ${name}`, ""));
    Array.from(values).sort().forEach(value => select.add(new Option(value, value)));
    form.append(select);

    const heading = table.tHead.rows[0].cells[column];
    heading.replaceChildren(element("button", {
      textContent: heading.textContent,
      onclick: () => setState("sort", heading.ariaSort === "ascending" ? `-${name}` : name),
    }));
  });
  form.append(element("button", {type: "button", textContent: "Clear",
    onclick: () => location.replace("#!")}), count);
  form.oninput = event => setState(event.target.name, event.target.value);
  form.onsubmit = event => event.preventDefault();
  more.onclick = () => showUpTo(limit + PAGE_SIZE);
  table.before(form);
  table.after(more);
}

function linkSummary() {
  for (const cell of document.querySelectorAll("#summary [data-filter]")) {
    cell.replaceChildren(element("a", {
      href: `#${new URLSearchParams({[cell.dataset.filter]: cell.dataset.value})}`,
      textContent: cell.textContent,
      onclick: () => section.scrollIntoView(),
    }));
  }
}

function showUpTo(rows) {
  limit = rows;
  render();
}

if (findings.length > 0) {
  addControls();
  linkSummary();
  addEventListener("hashchange", () => showUpTo(PAGE_SIZE));
  addEventListener("beforeprint", () => showUpTo(findings.length));
  render();
}
