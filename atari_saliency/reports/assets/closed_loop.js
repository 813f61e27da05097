// The curves' controls and values, and the agreement of the chosen methods' maps.

function drawCurveNotes(view) {
  find("#whole").checked = state.get("zoom") === "out";
  const without = chosenMethods().filter((name) => !view.charts.curves?.data.some((trace) => trace.meta === name));
  find("#without-curves").textContent = without.length ? `Not played in closed loop on this agent: ${without.join(", ")}.` : "";
  find("#grey-curves").replaceChildren(...(view.curves ?? []).map(([name]) => name).filter((name) => !colourOf(name)).map(pickButton));
}

function drawAgreement(view) {
  const agreement = view.agreement ?? [];
  const names = chosenMethods().filter((name) => agreement.some((pair) => pair.includes(name)));
  find("#agreement").hidden = !agreement.length;
  const row = (name) => make("tr", {}, make("th", { scope: "row" }, name),
    ...names.map((other) => make("td", {}, ofBoth(agreement, name, other)?.[2]?.toFixed(2) ?? "-")));
  find("#agreement table").replaceChildren(...(names.length < 2
    ? [make("tbody", {}, make("tr", {}, make("th", {}, "Choose at least two methods that played in closed loop.")))]
    : [make("thead", {}, make("tr", {}, ...["method", ...names].map((name) => make("th", { scope: "col" }, name)))), make("tbody", {}, ...names.map(row))]));
}

function drawCurveValues(view) {
  const curves = chosenOf((view.curves ?? []).map(([name, cells]) => ({ name, cells: new Map(cells) })));
  const percents = [...new Set(curves.flatMap(({ cells }) => [...cells.keys()]))].sort((a, b) => a - b);
  const line = ({ name, cells }) => make("tr", {}, make("th", { scope: "row" }, ...breakable(name)), ...percents.map((percent) => make("td", {}, cells.get(percent) ?? "-")));
  const headings = ["normalised return", ...percents.map((percent) => `${percent} % deleted`)].map((text) => make("th", { scope: "col" }, text));
  find("#curve-values").replaceChildren(make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...curves.map(line)));
  find("#curve-values").hidden = find("#save-curves").disabled = !curves.length;
}

/** The chosen curves alone, in black on white, with a legend, and one column wide. */
async function saveCurves() {
  const chart = find("[data-chart=curves] .chart");
  const traces = structuredClone(chart.data.filter((trace) => trace.isChosen));
  const lines = traces.filter((trace) => trace.name);
  for (const trace of lines) Object.assign(trace, { name: wrapped(trace.meta, 44), legendgroup: "", marker: { ...trace.marker, size: 4 } });
  const { xaxis, yaxis } = structuredClone(chart.layout);
  for (const axis of [xaxis, yaxis]) Object.assign(axis, { gridcolor: "#eee", zerolinecolor: "#999", title: { ...axis.title, font: PAPER_FONT } });
  const legend = { x: 0, y: -0.25, yanchor: "top" };
  const rows = currentView().paper.auc?.rows.filter(({ name }) => colourOf(name)) ?? [];
  const note = noteAbove(aboutIntervals(rows));
  const layout = { xaxis, yaxis, legend, showlegend: true, font: PAPER_FONT, annotations: note.annotations, margin: { l: 40, r: 8, t: 6 + note.height, b: 34 } };
  download("curves.svg", await Plotly.toImage({ data: traces, layout }, { format: "svg", width: COLUMN_PIXELS, height: 270 + note.height + 19 * lines.length }));
}

find("#save-curves").onclick = saveCurves;
find("#whole").onchange = (event) => state.set({ zoom: event.target.checked ? "out" : null });
PARTS.push([drawCurveNotes, ["show", "zoom"]], [drawCurveValues, ["show"]], [drawAgreement, ["show"]]);
