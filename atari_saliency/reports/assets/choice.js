// The agent in view and the chosen methods. A method keeps its place in the list, and so its colour, while it is chosen.

const descriptions = new Map(data.descriptions);
const currentView = () => data.views.find((view) => view.name === state.get("agent")) ?? data.views[0];

function places() {
  if (state.values.has("show")) return state.values.getAll("show").map((name) => (descriptions.has(name) ? name : ""));
  return [...new Set([...data.views[0].leading, data.views[0].control, data.focus])].filter(Boolean);
}

const chosenMethods = () => places().filter(Boolean);

const pairOf = (title, ...figures) => make("div", { className: "pair" }, make("h3", {}, ...breakable(title)), ...figures);
const chosenOf = (methods) => chosenMethods().map((name) => methods.find((method) => method.name === name)).filter(Boolean);

/** A chosen method that `methods` lacks is named too, so that no other is taken for it. */
const forEachChosen = (methods, excuse, draw) => chosenMethods().map((name) => {
  const method = methods.find((other) => other.name === name);
  return method ? draw(method) : pairOf(name, make("p", { className: "note" }, excuse));
});

/** The view of all agents borrows the pictures of the first that has some. */
const agentShown = (view, has) => (view.pairs ? view : data.views.find((other) => other.pairs && has(other)));

/** Each part of the page is drawn again only if one of the state's keys that it reads has changed. */
const PARTS = [];

function colourOf(name) {
  const place = places().indexOf(name);
  return place < 0 ? null : data.colours[place % data.colours.length];
}

/** Beyond the palette, dashes and hollow markers tell methods apart. */
const roundOf = (name) => Math.floor(places().indexOf(name) / data.colours.length);

function toggle(name) {
  const list = places();
  if (list.includes(name)) list[list.indexOf(name)] = "";
  else list[list.includes("") ? list.indexOf("") : list.length] = name;
  state.set({ show: list });
}

function paint(button) {
  const colour = colourOf(button.dataset.method);
  button.setAttribute("aria-pressed", Boolean(colour));
  if (colour) button.style.setProperty("--colour", colour); else button.style.removeProperty("--colour");
}

function pickButton(name) {
  const button = make("button", { type: "button", className: "pick", title: descriptions.get(name) }, make("span", {}, ...breakable(name)));
  button.dataset.method = name;
  return button;
}

function drawChoice(view) {
  find("#chips").replaceChildren(...chosenMethods().map(pickButton));
  const others = view.rows.filter((name) => !colourOf(name)).map((name) => [name, `${name}: ${descriptions.get(name)}`]);
  setOptions(find("#add"), [["", "Add a method"], ...others], "");
  findAll(".pick").forEach(paint);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(".pick");
  if (button) toggle(button.dataset.method);
});
// On a closed list, every arrow key and letter counts as a change. Then only Enter adds the method.
let isBrowsing = false;
find("#add").onkeydown = (event) => {
  isBrowsing = true;
  setTimeout(() => { isBrowsing = false; });
  if (event.key !== "Enter" || !event.target.value) return;
  event.preventDefault();
  toggle(event.target.value);
};
find("#add").onchange = (event) => !isBrowsing && event.target.value && toggle(event.target.value);
find("#best").onclick = () => state.set({ show: [...currentView().leading, ""] });
find("#none").onclick = () => state.set({ show: [""] });
