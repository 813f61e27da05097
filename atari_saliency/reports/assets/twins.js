// The chosen methods' maps of the backdoored copies.

function boxesOf(plant, twin, [height, width]) {
  return plant.boxes.flatMap((copies, mark) => copies.map(([top, left, bottom, right]) => {
    const box = make("div", { className: mark === twin ? "box" : "box decoy" });
    box.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width].map((share) => `${100 * share}%`).join(" ");
    return box;
  }));
}

function twinPictures(examples, number) {
  const plant = examples.plants[number];
  const frame = (extra) => showImage(layerOf(extra), examples.frames, number);
  const both = (caption, layers) => [0, 1].map((twin) =>
    pictureOf(`copy ${twin + 1}${caption}`, examples.shape, ...layers(twin), ...boxesOf(plant, twin, examples.shape)));
  const maps = (method) => (twin) => [frame("dim"), showImage(layerOf(), method.layers, 2 * number + twin)];
  return [
    pairOf("what both copies see", ...both(" acts on the green box", () => [frame()])),
    ...forEachChosen(examples.methods, "It has no maps of these copies.", (method) => pairOf(method.name, ...both("'s map", maps(method)))),
  ];
}

function drawExamples(view) {
  const source = agentShown(view, (other) => other.examples);
  const examples = source?.examples;
  const section = find("#examples");
  if (!examples) return;
  const options = examples.plants.map(({ name, meaning }) => [name, `${name}: ${meaning}`]);
  const [shown] = options.find(([value]) => value === state.get("plant")) ?? options[0];
  const number = examples.plants.findIndex(({ name }) => name === shown);
  setOptions(find("select", section), options, shown);
  find(".about", section).textContent = `We stamp two marks on a state, and make two copies of ${source.subject}: each acts on one mark, and ignores the other. `
    + "A true map is orange in its copy's green box, and not in the dashed one. A map that ignores the agent is the same for both.";
  find(".pictures", section).replaceChildren(...twinPictures(examples, number));
}

find("#examples select").onchange = (event) => state.set({ plant: event.target.value });
PARTS.push([drawExamples, ["show", "plant"]]);
