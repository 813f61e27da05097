// The chosen methods side by side on the same states, and the recommended one on the first screen.

const reelsOf = (view) => agentShown(view, (other) => other.reels.length)?.reels ?? [];

/** Unless the reader has picked one, the reel with most methods. Choosing a method never changes it. */
function currentReel() {
  const reels = reelsOf(currentView());
  return reels.find((reel) => reel.name === state.get("reel"))
    ?? reels.reduce((best, reel) => (reel.methods.length > best.methods.length ? reel : best), reels[0]);
}

const reelStep = () => state.number("step", 0, currentReel().labels.length - 1);

const reelPicture = (caption, shape, index, ...layers) =>
  pictureOf(caption, shape, ...layers.map(([strips, extra]) => showImage(layerOf(extra), strips, index)));

/** As in the figures, a change between actions that do the same is no change. */
function outcomeOf(reel, before, after) {
  if (after === before) return [`still ${after}`];
  const isAlike = reel.alike.some((group) => group.includes(before) && group.includes(after));
  return isAlike ? [`${after}, which does the same as ${before}`] : ["now ", make("strong", {}, after)];
}

function methodColumn(reel, method, index, percent) {
  const figures = [reelPicture("its map", reel.shape, index, [reel.frames, "dim"], [method.layers])];
  const { deleted } = method;
  if (deleted) {
    const outcome = outcomeOf(reel, reel.actions[index], deleted.actions[percent][index]);
    const marks = state.get("pink") ? [[deleted.chosen]] : [];
    const place = index * reel.percents.length + percent;
    figures.push(reelPicture(["after deletion: ", ...outcome], reel.shape, place, [deleted.seen], ...marks));
  }
  return pairOf(method.name, ...figures);
}

function drawViewer(view) {
  const section = find("#viewer");
  const reel = currentReel();
  if (!reel) return;
  const index = reelStep();
  const percent = state.number("percent", Math.floor(reel.percents.length / 2), reel.percents.length - 1);
  const reels = reelsOf(view);
  setOptions(find(".reel", section), reels.map(({ name, title }) => [name, title]), reel.name);
  find(".reel", section).hidden = reels.length < 2;
  setOptions(find(".percent", section), reel.percents.map((value, place) => [place, `${value} %`]), percent);
  for (const element of findAll(".of-deletion", section)) element.hidden = !reel.percents.length;
  find(".pink", section).checked = Boolean(state.get("pink"));
  Object.assign(find(".step", section), { max: reel.labels.length - 1, value: index });
  find("output", section).textContent = [reel.labels[index], reel.actions[index]].filter(Boolean).join(": ");
  const screen = reel.screens ? [reelPicture("the screen", reel.screen, index, [reel.screens])] : [];
  find(".pictures", section).replaceChildren(
    pairOf(agentShown(view, (other) => other.reels.length).subject, reelPicture("what the agent sees", reel.shape, index, [reel.frames]), ...screen),
    ...forEachChosen(reel.methods, `It has no maps of these states.${reels.length > 1 ? " The list above has others." : ""}`, (method) => methodColumn(reel, method, index, percent)),
  );
}

function drawOpening(view) {
  const answer = find(".answer:not([hidden])");
  const source = agentShown(view, (other) => other.reels.length);
  const reel = source?.reels.find(({ methods }) => methods.some(({ name }) => name === view.recommended));
  const layers = reel?.methods.find(({ name }) => name === view.recommended).layers;
  find(".opening", answer).replaceChildren(...(reel ? [reelPicture("", reel.shape, 0, [reel.frames, "dim"], [layers])] : []));
  const about = view.recommended ? `${view.recommended}: ${descriptions.get(view.recommended)}.` : "";
  const action = reel?.actions[0] || "its action";
  find("[data-about-best]", answer).textContent = about + (reel ? ` The image is its map of ${source.subject}: orange speaks for ${action}, blue against.` : "");
}

const stepBy = (steps) => state.set({ step: (reelStep() + steps + currentReel().labels.length) % currentReel().labels.length });
find("#viewer .back").onclick = () => stepBy(-1);
find("#viewer .forward").onclick = () => stepBy(1);
find("#viewer .step").oninput = (event) => state.set({ step: event.target.value });
find("#viewer .reel").onchange = (event) => state.set({ reel: event.target.value, step: null, percent: null });
find("#viewer .percent").onchange = (event) => state.set({ percent: event.target.value });
find("#viewer .pink").onchange = (event) => state.set({ pink: event.target.checked ? 1 : null });
player(find("#viewer .play"), () => currentReel() && (stepBy(1), true), () => (currentReel()?.screens ? 200 : 900));
PARTS.push([drawOpening, []], [drawViewer, ["show", "reel", "step", "percent", "pink"]]);
