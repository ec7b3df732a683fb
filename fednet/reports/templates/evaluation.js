const { classes, urls, images, cells, training } = JSON.parse(document.getElementById("gallery").textContent);
const byId = (id) => document.getElementById(id);
const totals = classes.map(() => 0);
for (const [truth, , count] of cells) totals[truth] += count;

// Text only ever goes in as text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) element.append(child);
  return element;
}

function figure(at, label = "") {
  const [name, url, confidence] = images[at];
  const picture = url === null
    ? make("div", { className: "picture absent" }, "no picture")
    : make("img", { className: "picture", src: urls[url], alt: name });
  const headline = confidence === null ? "" : `${label} ${(100 * confidence).toFixed(0)}% `;
  return make("figure", {}, picture, make("figcaption", {}, make("b", {}, headline), name));
}

function gallery(heading, figures, count) {
  const more = count > figures.length ? `, ${figures.length} shown` : "";
  return make("div", {},
    make("h3", {}, count === undefined ? heading : `${heading} (${count}${more})`),
    make("div", { className: "gallery" }, ...figures));
}

const matrix = byId("confusion");
const buttons = new Map();
const pairName = ([truth, given]) => `${classes[truth]} → ${classes[given]}`;

function choose(cell) {
  matrix.querySelector(".chosen")?.classList.remove("chosen");
  const button = buttons.get(cell);
  button.classList.add("chosen");
  matrix.scrollTo(button.offsetLeft - matrix.clientWidth / 3, button.offsetTop - matrix.clientHeight / 3);
  byId("chosen").replaceChildren(gallery(pairName(cell), cell[3].map((at) => figure(at)), cell[2]));
}

function onClick(cell) {
  return () => {
    choose(cell);
    byId("chosen").scrollIntoView({ block: "nearest" });
  };
}

// Only cells with images are elements, so that hundreds of classes stay quick.
for (const cell of cells) {
  const [truth, given, count] = cell;
  const strength = 0.18 + 0.82 * Math.sqrt(count / totals[truth]);
  const button = make("button", { title: `${pairName(cell)}: ${count}`, onclick: onClick(cell) }, count);
  Object.assign(button.style, {
    top: `${(100 * truth) / classes.length}%`,
    left: `${(100 * given) / classes.length}%`,
    background: `rgb(${truth === given ? "37 99 176" : "185 56 39"} / ${strength})`,
    color: strength > 0.6 ? "white" : "black",
  });
  buttons.set(cell, button);
  byId("cells").append(button);
}
for (const name of classes) {
  for (const id of ["across", "down"]) byId(id).append(make("span", { title: name }, name));
}

const SMALLEST_CELL = 22;
function layOut() {
  const overview = matrix.classList.contains("overview");
  const room = (matrix.clientWidth - (overview ? 4 : byId("down").offsetWidth + 2)) / classes.length;
  const size = overview ? room : Math.min(48, Math.max(SMALLEST_CELL, room));
  matrix.style.setProperty("--cell", `${size}px`);
  matrix.style.setProperty("--side", `${size * classes.length}px`);
  byId("zoom").textContent = overview ? "Zoom in, with names" : "Show the whole matrix";
  byId("zoom").hidden = !overview && room >= SMALLEST_CELL;
}
byId("zoom").onclick = () => {
  matrix.classList.toggle("overview");
  layOut();
  matrix.querySelector(".chosen")?.scrollIntoView({ block: "center", inline: "center" });
};
addEventListener("resize", layOut);
layOut();

const confused = cells.filter(([truth, given]) => truth !== given).sort((a, b) => b[2] - a[2]);
byId("pairs").append(...confused.slice(0, 8).map((cell) =>
  make("button", { onclick: onClick(cell) }, `${pairName(cell)} (${cell[2]})`)));
choose(confused[0] ?? cells[0]);

function classGallery(heading, chosen, side) {
  const figures = chosen.flatMap((cell) => cell[3].map((at) => [at, side === undefined ? "" : classes[cell[side]]]));
  const count = chosen.reduce((sum, cell) => sum + cell[2], 0);
  return gallery(heading, figures.slice(0, 12).map((pair) => figure(...pair)), count);
}

const rows = [...document.querySelectorAll(".class")];
for (const row of rows) {
  row.addEventListener("toggle", () => {
    const number = Number(row.dataset.number);
    row.append(make("div", { className: "columns" },
      gallery("Training samples", (training[number] ?? []).map((at) => figure(at))),
      classGallery("True positives", cells.filter((cell) => cell[0] === number && cell[1] === number)),
      classGallery("False positives, by true class", confused.filter((cell) => cell[1] === number), 0),
      classGallery("False negatives, by answer", confused.filter((cell) => cell[0] === number), 1)));
  }, { once: true });
}
rows[0].open = true;
byId("search").oninput = ({ target }) => {
  for (const row of rows) {
    row.hidden = !classes[row.dataset.number].toLowerCase().includes(target.value.toLowerCase());
  }
};
