// Draws the plot and the table of page.rs.

/** @typedef {(number | null)[]} Figures */
/** @typedef {[verdict: string, gpu: string, name: number, before: Figures, after: Figures]} Row */

const ROWS_SHOWN = 300;
const FIRST_FIGURE = 3;
/** @type {Record<string, [className: string, colour: string]>} */
const LOOKS = {
  worse: ["bad", "#e5484d"],
  allowed: ["doubtful", "#c69500"],
  better: ["good", "#2da44e"],
  changed: ["neutral", "#3b82f6"],
};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/** @type {{names: string[], rows: Row[]}} */
const { names, rows } = JSON.parse(element("data", HTMLScriptElement).text);
const lowerNames = names.map((name) => name.toLowerCase());
const search = element("search", HTMLInputElement);
const all = element("all", HTMLInputElement);
const figure = element("figure", HTMLSelectElement);
const headings = [...document.querySelectorAll("th")];
// The rows come with the worst first, which is the order of the first column.
let order = { column: 0, sign: 1 };

/** @returns {Row[]} */
function matchingRows() {
  const words = search.value.toLowerCase().split(/\s+/);
  return rows.filter(([, gpu, name]) => words.every((word) => gpu.includes(word) || lowerNames[name].includes(word)));
}

/**
 * A figure's column is sorted by its change, and then by its value.
 * @param {Row} one
 * @param {Row} other
 * @returns {number}
 */
function compare(one, other) {
  const at = order.column - FIRST_FIGURE;
  if (at < 0) {
    const [a, b] = [one, other].map((row) => (order.column === 1 ? row[1] : lowerNames[row[2]]));
    return Number(a > b) - Number(a < b);
  }
  const [a, b] = [one, other].map(([, , , before, after]) => {
    const value = after[at] ?? before[at] ?? -1;
    return [value - (before[at] ?? value), value];
  });
  return b[0] - a[0] || b[1] - a[1];
}

/** @param {Row[]} matching */
function drawTable(matching) {
  const chosen = matching.filter(([verdict]) => all.checked || verdict in LOOKS);
  if (order.column > 0) chosen.sort(compare);
  if (order.sign < 0) chosen.reverse();
  const body = element("rows", HTMLTableSectionElement);
  body.replaceChildren();
  for (const [verdict, gpu, name, before, after] of chosen.slice(0, ROWS_SHOWN)) {
    const line = body.insertRow();
    Object.assign(line.insertCell(), { textContent: verdict, className: LOOKS[verdict]?.[0] ?? "" });
    line.insertCell().textContent = gpu;
    line.insertCell().appendChild(document.createElement("div")).textContent = names[name];
    before.forEach((from, at) => {
      const to = after[at];
      const differs = from !== null && to !== null && from !== to;
      const textContent = differs ? `${from} → ${to}` : `${to ?? from ?? "-"}`;
      Object.assign(line.insertCell(), { textContent, className: differs ? "differs" : "" });
    });
  }
  const rest = chosen.length > ROWS_SHOWN ? `, of which the first ${ROWS_SHOWN} are shown` : "";
  element("shown", HTMLParagraphElement).textContent = `Rows: ${chosen.length}${rest}. A heading sorts them.`;
}

/** @param {Row[]} matching */
function drawPlot(matching) {
  const canvas = element("plot", HTMLCanvasElement);
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [left, right, top, bottom] = [80, canvas.width - 30, 12, canvas.height - 44];
  /** @type {Map<string, [number, number, string]>} */
  const points = new Map();
  let largest = 4;
  // The worst are drawn last, and so lie on top.
  for (const [verdict, , , before, after] of [...matching].reverse()) {
    const [from, to] = [before[figure.selectedIndex], after[figure.selectedIndex]];
    if (from === null || to === null) continue;
    points.set(`${from} ${to} ${verdict}`, [from, to, LOOKS[verdict]?.[1] ?? "#8888"]);
    largest = Math.max(largest, from, to);
  }
  const step = Math.ceil(largest / 4);
  const x = (/** @type {number} */ value) => left + ((right - left) * value) / (4 * step);
  const y = (/** @type {number} */ value) => bottom - ((bottom - top) * value) / (4 * step);
  pen.reset();
  Object.assign(pen, { font: "13px system-ui", fillStyle: getComputedStyle(canvas).color, strokeStyle: "#8886" });
  for (let value = 0; value <= 4 * step; value += step) {
    pen.strokeRect(left, y(value), x(value) - left, bottom - y(value));
    pen.textAlign = "right";
    pen.fillText(`${value}`, left - 8, y(value) + 4);
    pen.textAlign = "center";
    pen.fillText(`${value}`, x(value), bottom + 18);
  }
  pen.fillText(`${figure.value} before`, (left + right) / 2, bottom + 38);
  pen.fillText("after", 18, (top + bottom) / 2 - 20);
  pen.moveTo(left, bottom);
  pen.lineTo(right, top);
  pen.stroke();
  for (const [from, to, colour] of points.values()) {
    pen.beginPath();
    pen.arc(x(from), y(to), 4, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
  }
}

function draw() {
  const matching = matchingRows();
  drawTable(matching);
  drawPlot(matching);
}

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    order = { column, sign: order.column === column ? -order.sign : 1 };
    for (const other of headings) other.removeAttribute("aria-sort");
    const rises = column < FIRST_FIGURE === order.sign > 0;
    heading.setAttribute("aria-sort", rises ? "ascending" : "descending");
    draw();
  });
});
for (const control of [search, all, figure]) control.addEventListener("input", draw);
draw();
