// Draw the whole page from the state.

PARTS.unshift([drawChoice, ["show"]], [drawCharts, ["show", "zoom"]]);
PARTS.push([drawComparison, ["first", "second"]], [drawPaper, ["measure", "row", "highlight", "show"]], [drawContents, []]);
const drawnFor = new Map();

function draw() {
  const view = currentView();
  find("#agent").value = view.name;
  for (const element of findAll("[data-view]")) element.hidden = element.dataset.view !== view.name;
  for (const [drawPart, keys] of PARTS) {
    const reads = JSON.stringify([view.name, keys.map((key) => state.values.getAll(key))]);
    if (drawnFor.get(drawPart) !== reads) drawPart(view);
    drawnFor.set(drawPart, reads);
  }
}

setOptions(find("#agent"), data.views.map((view) => [view.name, view.subject]));
find("#agent").onchange = (event) => state.set({ agent: event.target.value, step: null }, true);
addEventListener("pageshow", () => drawnFor.clear());
matchMedia("(prefers-color-scheme: dark)").onchange = () => drawCharts(currentView());
let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== pageWidth) drawCharts(currentView());
  pageWidth = innerWidth;
});
state.start(draw);
