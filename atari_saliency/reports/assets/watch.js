// One episode: where the reader is in it, and the episodes that might have been.

const STEP_MILLISECONDS = 67;
const firstStep = (data.askedWhatIfs ? data.whatIfs[0].start : data.setbacks.find(({ moment }) => mapIndex.has(moment))?.moment) ?? data.explained[0];
const chosenWhatIf = () => data.whatIfs[state.number("whatif", -1, data.whatIfs.length - 1)];
const isAtWhatIf = () => chosenWhatIf() && state.get("view") !== "maps";
const currentStep = () => state.number("step", chosenWhatIf()?.start ?? firstStep, last);
const speed = () => [...find("#speed").options].map(({ value }) => Number(value)).find((value) => value === Number(state.get("speed"))) ?? 1;
/** A what-if is shown for one step more than it plays, which has its outcome. */
const outcomeStep = (other) => other.start + other.steps;
const holds = (other, step) => other.start <= step && step <= outcomeStep(other);

/** A jump is a page of its own, which the browser's Back leaves. */
function goTo(step, isJump = false, more = {}) {
  if (step !== undefined) state.set({ step: Math.max(0, Math.min(last, step)), ...more }, isJump);
}

const jumpTo = (step, more) => goTo(step, true, more);

const nextSetback = (step) => data.setbacks.find((setback) => setback.step > step && setback.moment !== step);
const earlierSetback = (step) => data.setbacks.findLast(({ moment }) => moment < step);

/** Rescues may overlap, so a jump to a setback also chooses its own. */
const jumpToSetback = (setback, step = setback.moment) => jumpTo(step, { whatif: setback.rescue, view: "maps" });

/** The one that the reader chose. Otherwise one that was asked for, or else the rescue that began last. */
function whatIfNumber() {
  const running = data.whatIfs.map((_, number) => number).filter((number) => holds(data.whatIfs[number], currentStep()));
  const latest = running.toSorted((a, b) => data.whatIfs[b].start - data.whatIfs[a].start)[0];
  const usual = running.find((number) => number < data.askedWhatIfs) ?? latest ?? 0;
  return state.number("whatif", usual, data.whatIfs.length - 1);
}

const showOnTimeline = setUpTimeline(goTo);
const played = coursePanel(game, "");
const panels = [played, ...data.methods.map((method, number) => methodPanel(method, number, jumpTo))];
const pairs = data.whatIfs.map((other) => [
  coursePanel(game, "as played: ", other.start, "as played"),
  coursePanel(other, `with ${other.change}: `, other.start, "with the change"),
]);
find("#panels").append(...panels.map(({ figure }) => figure), played.actions);
find("#panels").classList.toggle("compared", data.methods.length > 1);
document.body.style.setProperty("--aspect", data.screen[1] / data.screen[0]);
document.body.style.setProperty("--view-top", `${100 * data.view.top}%`);
document.body.style.setProperty("--view-height", `${100 * data.view.height}%`);

function drawWhatIf(step, number) {
  const section = find("#what-if");
  const pair = pairs[number];
  find("#what-ifs").value = number;
  findAll("[data-sentence]").forEach((sentence, place) => { sentence.hidden = place !== number; });
  section.hidden = !holds(data.whatIfs[number], step);
  if (section.hidden) return;
  if (!section.contains(pair[0].figure)) section.replaceChildren(...pair.map(({ figure, actions }) => make("div", { className: "branch" }, figure, actions)));
  for (const { show } of pair) show(step);
}

function momentText(step) {
  if (step > endOf(game)) return `step ${step}: ${data.ending}`;
  const chance = data.setbacks.find((setback) => setback.last_chance === step);
  return [
    `step ${step}: ${actionText(game.played[step])}`,
    game.rewards[step] && `reward ${game.rewards[step]}`,
    game.lives[step + 1] < game.lives[step] && "a life is lost",
    data.withoutEffect.includes(step) && "no action has any effect",
    chance && `last chance: ${data.bounds ? actionText(chance.action.slice(0, data.actions.length)) : chance.action} for ${chance.hold} step${chance.hold > 1 ? "s" : ""} avoids the setback at step ${chance.step}`,
  ].filter(Boolean).join("; ");
}

function draw() {
  const step = currentStep();
  find("#moment").textContent = momentText(step);
  Object.assign(find("#step"), { max: last, value: step });
  find("#steady").checked = state.get("scale") === "fixed";
  find("#speed").value = speed();
  find("#earlier-loss").disabled = !earlierSetback(step);
  find("#later-loss").disabled = !nextSetback(step);
  find("#delete-flags").textContent = `--what-if ${step} --delete ${data.leastPercent}`;
  find("#action-flags").textContent = `--what-if ${step} --action=${data.bounds ? data.bounds.map(([low]) => low).join(",") : data.actions.at(-1)}`;
  showOnTimeline(step, data.whatIfs[whatIfNumber()]);
  for (const { show } of panels) show(step);
  if (pairs.length) drawWhatIf(step, whatIfNumber());
}

function showWhatIf(number) {
  const other = data.whatIfs[number];
  jumpTo(holds(other, currentStep()) ? currentStep() : other.start, { whatif: number, view: null });
  find("#what-if-section").scrollIntoView();
}

if (pairs.length) {
  setOptions(find("#what-ifs"), data.whatIfs.map((other, number) => [number, `from step ${other.start}, ${other.change}`]));
  find("#what-ifs").onchange = (event) => showWhatIf(Number(event.target.value));
  find("#its-start").onclick = () => jumpTo(data.whatIfs[whatIfNumber()].start, { whatif: whatIfNumber() });
}
for (const button of findAll("[data-what-if]")) button.onclick = () => showWhatIf(Number(button.dataset.whatIf));
for (const button of findAll("[data-setback]")) button.onclick = () => { jumpToSetback(data.setbacks[button.dataset.setback]); scrollTo(0, 0); };
find("#back").onclick = () => goTo(currentStep() - 1);
find("#forward").onclick = () => goTo(currentStep() + 1);
find("#earlier-loss").onclick = () => jumpToSetback(earlierSetback(currentStep()));
find("#later-loss").onclick = () => {
  // It leads to the last chance, unless the reader is already between that and the setback itself.
  const next = nextSetback(currentStep());
  jumpToSetback(next, next.moment > currentStep() ? next.moment : next.step);
};
find("#step").oninput = (event) => goTo(event.target.valueAsNumber);
find("#steady").onchange = (event) => state.set({ scale: event.target.checked ? "fixed" : null });
find("#speed").onchange = (event) => state.set({ speed: event.target.value });
find("#save").onclick = async () => {
  const step = currentStep();
  download(`step_${step}.png`, await pictureOfMoment(findAll(".panels:not([hidden]) figure"), `${data.title}, ${momentText(step)}`));
};

/** Playing stops on the outcome of the what-if that the reader chose. */
function playOn() {
  goTo(currentStep() + 1);
  return currentStep() < last && !(isAtWhatIf() && currentStep() === outcomeStep(chosenWhatIf()));
}

player(find("#play"), playOn, () => STEP_MILLISECONDS / speed());

addEventListener("keydown", (event) => {
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    ArrowLeft: () => goTo(currentStep() - stride),
    ArrowRight: () => goTo(currentStep() + stride),
    Home: () => jumpTo(0),
    End: () => jumpTo(last),
    PageUp: data.setbacks.length && (() => find("#earlier-loss").click()),
    PageDown: data.setbacks.length && (() => find("#later-loss").click()),
    " ": () => find("#play").click(),
    Enter: event.target.matches("[type=checkbox]") && (() => event.target.click()),
  }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});
// Firefox presses the button in focus when the space bar comes up.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
keepClearOf(find("nav"));
state.start(draw);
const fitPictures = () => document.body.style.setProperty("--above", `${find("#panels").offsetTop + 50}px`);
addEventListener("resize", fitPictures);
fitPictures();
// The bar's height is known only after the first frame.
if (isAtWhatIf()) requestAnimationFrame(() => setTimeout(() => find("#what-if-section").scrollIntoView()));
