// Draw the whole page from the state.

PARTS.unshift([drawChoice, ["show"]], [drawCharts, ["show", "zoom"]]);
PARTS.push([drawComparison, ["first", "second"]], [drawPaper, ["measure", "row", "highlight", "show"]], [drawContents, []]);
const drawnFor = new Map();

function draw() {
  const view = currentView();
  for (const select of findAll(".agent")) select.value = view.name;
  for (const reason of findAll(".why-absent")) {
    reason.textContent = view.absent[reason.parentElement.id] ?? "";
    reason.parentElement.classList.toggle("is-absent", Boolean(reason.textContent));
  }
  for (const element of findAll("[data-view]")) element.hidden = element.dataset.view !== view.name;
  for (const [drawPart, keys] of PARTS) {
    const reads = JSON.stringify([view.name, keys.map((key) => state.values.getAll(key))]);
    if (drawnFor.get(drawPart) !== reads) drawPart(view);
    drawnFor.set(drawPart, reads);
  }
}

/** The section that the reader is in stays in view, although those above it change their heights. */
function changeAgent(event) {
  const below = find("#chosen").getBoundingClientRect().bottom + 40;
  const section = findAll("main > section[id]").findLast((each) => each.getBoundingClientRect().top <= below);
  state.set({ agent: event.target.value, step: null }, true);
  if (section && section.id !== "first-screen") section.scrollIntoView();
}

for (const select of findAll(".agent")) {
  setOptions(select, data.views.map((view) => [view.name, view.subject]));
  select.onchange = changeAgent;
}
addEventListener("pageshow", () => drawnFor.clear());
matchMedia("(prefers-color-scheme: dark)").onchange = () => drawCharts(currentView());
let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== pageWidth) drawCharts(currentView());
  pageWidth = innerWidth;
});
state.start(draw);
