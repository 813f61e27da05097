// Plotly's charts, in the page's colours and those of the chosen methods.

const styleOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function styled(trace) {
  if (trace.meta === undefined) return trace;
  const colour = colourOf(trace.meta);
  const bars = (color) => Object.fromEntries(["error_x", "error_y"].filter((key) => trace[key]).map((key) => [key, { ...trace[key], color }]));
  if (!colour) {
    const grey = { ...trace, marker: { ...trace.marker, color: styleOf("--faint"), size: trace.x.length > 1 ? 4 : 8 }, opacity: 0.5 };
    grey.line = { color: styleOf("--faint"), width: 1 };
    return trace.legendgroup === "context" && { ...grey, ...bars(trace.text ? "transparent" : styleOf("--faint")) };
  }
  const round = roundOf(trace.meta);
  const symbol = (trace.marker?.symbol ?? "circle") + (round % 2 ? "-open" : "");
  const line = { color: colour, dash: ["solid", "dash", "dot"][round % 3] };
  return { ...trace, ...bars(colour), marker: { size: 8, ...trace.marker, color: colour, symbol }, line, fillcolor: colour, isChosen: true };
}

/** The chosen points' names, each moved up or down until it is clear of the others. */
function labelsOf(traces, layout) {
  const gap = (19 * (layout.yaxis.range?.[1] - layout.yaxis.range?.[0])) / (layout.height - 60);
  // A halo keeps a name readable. A box behind it would hide other methods' points.
  const font = { size: 12, shadow: Array(4).fill(`0 0 2px ${styleOf("--paper")}`).join(", ") };
  let above = Infinity;
  return traces.filter((trace) => trace.isChosen && trace.text).sort((a, b) => b.y[0] - a.y[0]).map((trace) => {
    const side = trace.x[0] > 0.5 ? -1 : 1;
    above = Math.min(trace.y[0] + gap * 0.8, above - gap);
    const colour = trace.marker.color;
    const tie = { ax: trace.x[0] + side * 0.07, ay: above, axref: "x", ayref: "y", arrowhead: 0, arrowwidth: 1, arrowcolor: colour, standoff: 6 };
    return { x: trace.x[0], y: trace.y[0], text: trace.text[0], ...tie, xanchor: side < 0 ? "right" : "left", font, borderpad: 0 };
  });
}

/** Points of several methods on one line would hide each other. */
function staggered(traces) {
  const names = chosenMethods();
  return traces.map((trace) => ({ ...trace, y: [trace.y[0] + (0.6 * (names.indexOf(trace.meta) + 0.5)) / names.length - 0.3] }));
}

function drawChart(section, original) {
  section.hidden = !original?.data.length;
  if (section.hidden || section.open === false) return;
  const chart = structuredClone(original);
  const { layout } = chart;
  let traces = chart.data.map(styled).filter(Boolean).sort((a, b) => Boolean(a.isChosen) - Boolean(b.isChosen));
  if (original === data.overAgents) traces = staggered(traces);
  for (const axis of [layout.xaxis, layout.yaxis]) Object.assign(axis, { gridcolor: styleOf("--rule"), zerolinecolor: styleOf("--faint") });
  if ("zoomable" in section.dataset && state.get("zoom") === "out") delete layout.yaxis.range;
  const element = find(".chart", section);
  const isNarrow = element.clientWidth < 500;
  if (isNarrow && chart.data[0].text) layout.height = 340;
  Object.assign(layout, {
    width: element.clientWidth,
    annotations: labelsOf(traces, layout),
    font: { family: "system-ui, sans-serif", size: isNarrow ? 11 : 13, color: styleOf("--ink") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  });
  Plotly.react(element, traces, layout, { displayModeBar: false });
  element.removeAllListeners("plotly_click");
  element.on("plotly_click", ({ points }) => points[0].data.legendgroup === "context" && toggle(points[0].data.meta));
}

function drawCharts(view) {
  const charts = { ...view.charts, overAgents: data.overAgents };
  for (const section of findAll("[data-chart]")) drawChart(section, charts[section.dataset.chart]);
  find("#about-first").textContent = view.aboutFirst;
}

for (const folded of findAll("details[data-chart]")) folded.ontoggle = () => drawCharts(currentView());
