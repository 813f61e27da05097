// Chosen rows as a chart and a LaTeX table. An entry of `row` in the address is NAME or NAME=PRINTED, as for the command.

const COLUMN_PIXELS = 326; // 3.4 inches
const PAPER_FONT = { family: "Helvetica, Arial, sans-serif", size: 9.5, color: "#000" };

/** As Plotly's markup, in lines of up to `width` characters. */
function wrapped(name, width) {
  const lines = name.match(new RegExp(`.{1,${width}}$|.{1,${width - 1}}[ _-]|.{${width}}`, "gu")) ?? [];
  return lines.map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")).join("<br>");
}

const aboutIntervals = (rows) => [...new Set(rows.map((row) => row.whyNoInterval))].filter(Boolean).join(" ");

/** A note as Plotly's annotations, with the room that it needs above the chart. */
function noteAbove(note) {
  const text = wrapped(note, 66);
  const place = { xref: "paper", x: 1, xanchor: "right", yref: "paper", y: 1, yanchor: "bottom" };
  return note ? { annotations: [{ ...place, text, align: "right", showarrow: false }], height: 13 * text.split("<br>").length + 4 } : { annotations: [], height: 0 };
}

/** `printed` also keeps the rows that lack this measure, so that they return with another. */
function excerptOf(view) {
  const measures = Object.keys(view.paper);
  const measure = measures.includes(state.get("measure")) ? state.get("measure") : view.measure;
  const { rows, frames, note } = view.paper[measure];
  const entries = state.values.has("row") ? state.values.getAll("row") : chosenMethods();
  const printed = new Map(entries.map((entry) => {
    const name = [...descriptions.keys()].find((known) => entry === known || entry.startsWith(`${known}=`));
    return [name, entry.slice(name?.length + 1) || name];
  }).filter(([name]) => name));
  const chosen = rows.filter((row) => printed.has(row.name));
  const highlight = chosen.find((row) => row.name === state.get("highlight"))?.name ?? "";
  const isLong = chosen.some(({ name }) => [...printed.get(name)].length > data.longestName);
  return { measures, measure, rows, chosen, printed, highlight, frame: frames[Number(isLong)], note: `${note} ${aboutIntervals(chosen)}`.trim() };
}

const latexText = (text) => [...text].map((char) => data.latex[char] ?? char).join("");

function latexOf({ chosen, printed, highlight, frame, note }) {
  const lines = chosen.map((row) => {
    const cells = [latexText(printed.get(row.name)), ...row.cells];
    return `${cells.map((cell) => (row.name === highlight ? `\\textbf{${cell}}` : cell)).join(" & ")} \\\\`;
  });
  return [frame[0].replace(" \0", () => note && ` ${latexText(note)}`), ...lines, frame[1]].join("\n");
}

const entryOf = (name, printed) => (printed && printed !== name ? `${name}=${printed}` : name);

function commandOf(view, { measure, chosen, printed, highlight }) {
  const quoted = (word) => (/^[\w=.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = [
    ...(view.pairs ? ["--agent", view.name] : []),
    "--measure", measure,
    ...chosen.flatMap(({ name }) => ["--row", entryOf(name, printed.get(name))]),
    ...(highlight ? ["--highlight", highlight] : []),
  ];
  return `atari-saliency figure ${data.verdictFile ? `--verdict ${quoted(data.verdictFile)} ` : ""}${words.map(quoted).join(" ")} --out ranking`;
}

function drawPaperChart({ measure, chosen, printed, highlight, note }) {
  const above = noteAbove(note);
  const label = ({ name }) => {
    const text = wrapped(printed.get(name), data.longestName);
    return name === highlight ? `<b>${text}</b>` : text;
  };
  const traces = chosen.map(({ name, trace: { x, error_x: bars, marker } }, place) => {
    const color = name === highlight ? data.colours[1] : marker.symbol === "square" ? "#555" : data.colours[0];
    const symbol = marker.symbol + (bars ? "" : "-open");
    return { x, y: [place], mode: "markers", marker: { color, symbol, size: 6 }, error_x: bars && { ...bars, color, thickness: 1.2, width: 2 } };
  });
  const layout = {
    width: COLUMN_PIXELS,
    annotations: above.annotations,
    height: 48 + above.height + (3 + 12 * Math.max(1, ...chosen.map((row) => label(row).split("<br>").length))) * chosen.length,
    margin: { l: 4, r: 8, t: 4 + above.height, b: 34 },
    font: PAPER_FONT,
    showlegend: false,
    xaxis: { title: { text: data.axes[measure].split(":")[0], standoff: 4, font: { size: 9.5 } }, showline: true, zeroline: false, rangemode: "tozero", gridcolor: "#eee" },
    yaxis: { tickvals: chosen.map((_, place) => place), ticktext: chosen.map(label), range: [chosen.length - 0.4, -0.6], automargin: true, ticklabelstandoff: 6, zeroline: false, gridcolor: "#eee" },
  };
  Plotly.react(find("#paper-chart"), traces, layout, { staticPlot: true });
}

function rowControls({ rows, printed }) {
  const list = find("#paper-rows");
  const names = JSON.stringify(rows.map((row) => row.name));
  // They are kept while they fit, so that typing a name does not lose the cursor.
  if (list.names !== names) {
    list.names = names;
    list.replaceChildren(...rows.map(({ name }) => make("div", {},
      make("label", {}, make("input", { type: "checkbox", value: name, autocomplete: "off" }), make("span", {}, ...breakable(name))),
      make("input", { type: "text", placeholder: "name to print", ariaLabel: `Name to print for ${name}`, autocomplete: "off" }))));
  }
  for (const line of list.children) {
    const [box, text] = findAll("input", line);
    box.checked = printed.has(box.value);
    text.disabled = !box.checked;
    if (text !== document.activeElement) text.value = box.checked && printed.get(box.value) !== box.value ? printed.get(box.value) : "";
  }
}

function drawPaper(view) {
  if (view.absent.paper) return;
  const excerpt = excerptOf(view);
  setOptions(find("#measure"), excerpt.measures.map((measure) => [measure, measure]), excerpt.measure);
  setOptions(find("#highlight"), [["", "none"], ...excerpt.chosen.map(({ name }) => [name, name])], excerpt.highlight);
  rowControls(excerpt);
  const without = [...excerpt.printed.keys()].filter((name) => !excerpt.chosen.some((row) => row.name === name));
  find("#paper-without").textContent = without.length ? `Left out, for lack of ${excerpt.measure} on ${view.pairs ? "this agent" : "some of these agents"}: ${without.join(", ")}.` : "";
  find("#as-chosen").disabled = !state.values.has("row");
  drawPaperChart(excerpt);
  find("#command").textContent = commandOf(view, excerpt);
}

async function printChart() {
  const { width, height } = find("#paper-chart").layout;
  const image = make("img", { id: "printed", width, height, src: await Plotly.toImage(find("#paper-chart"), { format: "svg" }) });
  const size = make("style", {}, `@page { size: ${width}px ${height + 1}px; margin: 0; }`);
  await image.decode();
  document.body.append(image, size);
  addEventListener("afterprint", () => { image.remove(); size.remove(); }, { once: true });
  window.print();
}

find("#measure").onchange = (event) => state.set({ measure: event.target.value });
find("#highlight").onchange = (event) => state.set({ highlight: event.target.value || null });
find("#paper-rows").oninput = () => {
  const lines = [...find("#paper-rows").children].map((line) => findAll("input", line)).filter(([box]) => box.checked);
  const { rows, printed } = excerptOf(currentView());
  const elsewhere = [...printed].filter(([name]) => !rows.some((row) => row.name === name));
  const entries = [...lines.map(([box, text]) => [box.value, text.value]), ...elsewhere].map((entry) => entryOf(...entry));
  state.set({ row: entries.length ? entries : [""] });
};
find("#as-chosen").onclick = () => state.set({ row: null });
find("#svg").onclick = async () => download("ranking.svg", await Plotly.toImage(find("#paper-chart"), { format: "svg" }));
find("#pdf").onclick = printChart;
find("#tex").onclick = () => download("ranking.tex", `data:text/plain;charset=utf-8,${encodeURIComponent(latexOf(excerptOf(currentView())))}`);
