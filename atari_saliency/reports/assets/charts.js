// Plotly's charts, in the page's colours and those of the chosen methods.

const styleOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "hexagon", "star"];
const DASHES = ["solid", "dash", "dot", "longdash", "dashdot"];

/** Curves often coincide. Each has hollow markers of its own shape and size, and its own dashes, so none hides another. */
function curveStyle(name, color) {
  const place = places().indexOf(name);
  const marker = { color, symbol: `${SYMBOLS[place % SYMBOLS.length]}-open`, size: 8 + 2 * (place % 5), line: { width: 2 } };
  return { marker, line: { color, dash: DASHES[place % DASHES.length] } };
}

/** Where a grey point lies under a chosen one, pointing names the chosen one. */
function chosenFirst(traces) {
  const chosen = traces.filter((trace) => trace.isChosen && trace.hovertext);
  const isCovered = (x, y) => chosen.some((trace) => trace.x.some((other, place) => other === x && Math.abs(trace.y[place] - y) < 0.02));
  return traces.flatMap((trace) => {
    if (trace.isChosen) return [trace];
    const y = trace.y.map((value, place) => (isCovered(trace.x[place], value) ? null : value));
    return [{ ...trace, mode: "lines", hoverinfo: "skip" }, { ...trace, mode: "markers", y }];
  });
}

function styled(trace) {
  if (trace.meta === undefined) return trace;
  const colour = colourOf(trace.meta);
  const bars = (color) => Object.fromEntries(["error_x", "error_y"].filter((key) => trace[key]).map((key) => [key, { ...trace[key], color }]));
  if (!colour) {
    const grey = { ...trace, marker: { ...trace.marker, color: styleOf("--faint"), size: trace.x.length > 1 ? 4 : 8 }, opacity: 0.5 };
    grey.line = { color: styleOf("--faint"), width: 1 };
    return trace.legendgroup === "context" && { ...grey, ...bars(trace.text ? "transparent" : styleOf("--faint")) };
  }
  if (trace.mode === "lines+markers") return { ...trace, ...curveStyle(trace.meta, colour), isChosen: true };
  const round = roundOf(trace.meta);
  const symbol = (trace.marker?.symbol ?? "circle") + (round % 2 ? "-open" : "");
  return { ...trace, ...bars(colour), marker: { size: 8, ...trace.marker, color: colour, symbol }, fillcolor: colour, isChosen: true };
}

const ruler = document.createElement("canvas").getContext("2d");
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** The chosen points' names, each at the nearest place where it covers no point and no other name. In pixels. */
function labelsOf(element, traces) {
  const { xaxis, yaxis, size } = { ...element._fullLayout, size: element._fullLayout._size };
  const centreOf = (trace) => [xaxis.l2p(trace.x[0]), yaxis.l2p(trace.y[0])];
  const named = traces.filter((trace) => trace.text);
  const taken = named.map(centreOf).map(([x, y]) => ({ left: x - 8, right: x + 8, top: y - 8, bottom: y + 8 }));
  const font = { size: 12, shadow: Array(4).fill(`0 0 2px ${styleOf("--paper")}`).join(", ") };
  ruler.font = "12px system-ui, sans-serif";
  return named.filter((trace) => trace.isChosen).flatMap((trace) => {
    const [x, y] = centreOf(trace);
    const width = ruler.measureText(trace.meta).width + 4;
    const boxes = [];
    for (let left = 0; left + width <= size.w; left += 6) {
      for (let top = 0; top + 17 <= size.h; top += 6) boxes.push({ left, right: left + width, top, bottom: top + 17 });
    }
    const distance = (box) => Math.hypot(Math.max(box.left - x, x - box.right, 0), box.top + 8 - y) + 0.05 * Math.abs(box.left + width / 2 - x);
    const box = boxes.sort((a, b) => distance(a) - distance(b)).find((each) => !taken.some((other) => overlap(each, other)));
    if (!box) return [];
    taken.push(box);
    const tie = { ax: box.left + width / 2 - x, ay: box.top + 8.5 - y, arrowhead: 0, arrowwidth: 1, arrowcolor: trace.marker.color, standoff: 6 };
    return [{ x: trace.x[0], y: trace.y[0], text: trace.text[0], ...tie, font, borderpad: 0 }];
  });
}

let lastTap = 0;

/** Plotly reports a tap, and then again the click that the browser makes of it. */
function toggleOnce({ points: [{ data: trace }] }) {
  if (trace.legendgroup !== "context" || Date.now() - lastTap < 500) return;
  toggle(trace.meta);
  lastTap = Date.now();
}

/** Points of several methods on one line would hide each other. */
function staggered(traces) {
  const names = chosenMethods();
  return traces.map((trace) => ({ ...trace, y: [trace.y[0] + (0.6 * (names.indexOf(trace.meta) + 0.5)) / names.length - 0.3] }));
}

function drawChart(section, original) {
  if (!section.id) section.hidden = !original?.data.length;
  if (!original?.data.length || section.open === false) return;
  const chart = structuredClone(original);
  const { layout } = chart;
  let traces = chart.data.map(styled).filter(Boolean).sort((a, b) => Boolean(a.isChosen) - Boolean(b.isChosen));
  if ("zoomable" in section.dataset) traces = chosenFirst(traces);
  if (original === data.overAgents) traces = staggered(traces);
  for (const axis of [layout.xaxis, layout.yaxis]) Object.assign(axis, { gridcolor: styleOf("--rule"), zerolinecolor: styleOf("--faint") });
  if ("zoomable" in section.dataset && state.get("zoom") === "out") delete layout.yaxis.range;
  const element = find(".chart", section);
  const isNarrow = element.clientWidth < 500;
  if (isNarrow && chart.data[0].text) layout.height = 340;
  if (chart.data[0].text || "zoomable" in section.dataset) layout.height = Math.min(layout.height, innerHeight - 60);
  Object.assign(layout, {
    width: element.clientWidth,
    font: { family: "system-ui, sans-serif", size: isNarrow ? 11 : 13, color: styleOf("--ink") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  });
  Plotly.react(element, traces, layout, { displayModeBar: false });
  if (chart.data[0].text) Plotly.relayout(element, { annotations: labelsOf(element, traces) });
  element.removeAllListeners("plotly_click");
  element.on("plotly_click", toggleOnce);
}

function drawCharts(view) {
  const charts = { ...view.charts, overAgents: data.overAgents };
  for (const section of findAll("[data-chart]")) drawChart(section, charts[section.dataset.chart]);
  find("#about-first").textContent = view.aboutFirst;
}

for (const folded of findAll("details[data-chart]")) folded.ontoggle = () => drawCharts(currentView());
