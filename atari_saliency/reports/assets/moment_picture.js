// The figures in view as one PNG.

const PANEL = { width: 480, gap: 12, line: 22, across: 4 };

async function drawLayer(context, layer, frame) {
  const image = Object.assign(new Image(), { src: layer.address });
  await image.decode();
  const [own, whole] = [layer, layer.parentElement].map((element) => element.getBoundingClientRect());
  const { filter, opacity } = getComputedStyle(layer);
  const height = image.height / layer.stripLength;
  const scale = frame.height / whole.height;
  context.save();
  Object.assign(context, { filter, globalAlpha: opacity, imageSmoothingEnabled: false });
  context.drawImage(image, 0, layer.place * height, image.width, height, frame.left, frame.top + (own.top - whole.top) * scale, PANEL.width, own.height * scale);
  context.restore();
}

async function pictureOfMoment(figures, title) {
  const { width, gap, line, across: most } = PANEL;
  const heights = figures.map((figure) => find(".picture", figure).getBoundingClientRect()).map((box) => Math.round((width * box.height) / box.width));
  const cell = Math.max(...heights) + line + gap;
  const canvas = make("canvas", { width: Math.min(most, figures.length) * (width + gap) + gap, height: Math.ceil(figures.length / most) * cell + 2.5 * line });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { fillStyle: "#000", font: "15px system-ui, sans-serif" });
  context.fillText(title, gap, line, canvas.width - 2 * gap);
  context.fillText("Orange speaks for the action, and blue against it.", gap, canvas.height - gap);
  for (const [place, figure] of figures.entries()) {
    const frame = { left: gap + (place % most) * (width + gap), top: 2.4 * line + Math.floor(place / most) * cell, height: heights[place] };
    context.fillText(find("figcaption", figure).textContent, frame.left, frame.top - 6, width);
    context.fillRect(frame.left, frame.top, width, frame.height);
    for (const layer of findAll(".layer:not([hidden])", figure)) await drawLayer(context, layer, frame);
  }
  return canvas.toDataURL();
}
