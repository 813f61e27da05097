// The figures in view as one PNG.

const PANEL = { width: 480, gap: 12, line: 22, across: 4 };

/** All that a figure shows now. It is read at once, since playing goes on while its images are decoded. */
function stillOf(figure) {
  const whole = find(".picture", figure).getBoundingClientRect();
  const scale = PANEL.width / whole.width;
  const layers = findAll(".layer:not([hidden])", figure).map((layer) => {
    const own = layer.getBoundingClientRect();
    const { filter, opacity } = getComputedStyle(layer);
    const { address, place, stripLength } = layer;
    return { address, place, stripLength, filter, opacity, top: (own.top - whole.top) * scale, height: own.height * scale };
  });
  const notice = find(".absent:not([hidden]) span", figure)?.textContent;
  return { caption: find("figcaption", figure).textContent, height: Math.round(whole.height * scale), layers, notice };
}

async function drawLayer(context, layer, left, top) {
  const image = Object.assign(new Image(), { src: layer.address });
  await image.decode();
  const height = image.height / layer.stripLength;
  context.save();
  Object.assign(context, { filter: layer.filter, globalAlpha: layer.opacity, imageSmoothingEnabled: false });
  context.drawImage(image, 0, layer.place * height, image.width, height, left, top + layer.top, PANEL.width, layer.height);
  context.restore();
}

function drawNotice(context, notice, left, middle) {
  context.save();
  context.fillRect(left, middle - PANEL.line, PANEL.width, 1.6 * PANEL.line);
  Object.assign(context, { fillStyle: "#fff", textAlign: "center" });
  context.fillText(notice, left + PANEL.width / 2, middle, PANEL.width - PANEL.gap);
  context.restore();
}

async function pictureOfMoment(figures, title) {
  const { width, gap, line, across: most } = PANEL;
  const stills = figures.map(stillOf);
  const cell = Math.max(...stills.map((still) => still.height)) + line + gap;
  const canvas = make("canvas", { width: Math.min(most, stills.length) * (width + gap) + gap, height: Math.ceil(stills.length / most) * cell + 2.5 * line });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { fillStyle: "#000", font: "15px system-ui, sans-serif" });
  context.fillText(title, gap, line, canvas.width - 2 * gap);
  context.fillText("Orange speaks for the action, and blue against it.", gap, canvas.height - gap);
  for (const [place, still] of stills.entries()) {
    const [left, top] = [gap + (place % most) * (width + gap), 2.4 * line + Math.floor(place / most) * cell];
    context.fillText(still.caption, left, top - 6, width);
    context.fillRect(left, top, width, still.height);
    for (const layer of still.layers) await drawLayer(context, layer, left, top);
    if (still.notice) drawNotice(context, still.notice, left, top + still.height / 2);
  }
  return canvas.toDataURL();
}
