// What both pages share: elements, pictures, and a state that lives in the address.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector, root = document) => root.querySelector(selector);
const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Children that are strings become text, so no name can turn into markup. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A name as children of an element. Where it is too long for a line, it breaks after an underscore. */
const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [make("wbr"), part]).slice(1);

function setOptions(select, options, chosen) {
  select.replaceChildren(...options.map(([value, text]) => make("option", { value }, text)));
  select.value = chosen;
}

const download = (name, href) => make("a", { download: name, href }).click();

/** What gets the focus, or is scrolled to, must not end up under a sticky bar. */
function keepClearOf(bar) {
  new ResizeObserver(() => { document.documentElement.style.scrollPaddingTop = `${getComputedStyle(bar).position === "sticky" ? bar.offsetHeight + 8 : 0}px`; }).observe(bar);
}

const decoded = new Map();

/** Show one image of `strips` in a layer. The next strip is decoded ahead, or playing would flicker. */
function showImage(layer, strips, index) {
  layer.hidden = !(index >= 0 && index < strips.count && strips.addresses[Math.floor(index / strips.length)]);
  if (layer.hidden) return layer;
  const part = Math.floor(index / strips.length);
  const length = Math.min(strips.length, strips.count - part * strips.length);
  const place = index - part * strips.length;
  Object.assign(layer, { place, stripLength: length });
  if (layer.address !== strips.addresses[part]) {
    layer.address = strips.addresses[part];
    layer.style.backgroundImage = `url(${layer.address})`;
    if (strips.addresses[part + 1]) decoded.set(strips, Object.assign(new Image(), { src: strips.addresses[part + 1] }));
  }
  layer.style.backgroundSize = `100% ${100 * length}%`;
  layer.style.backgroundPosition = `0 ${length > 1 ? (100 * place) / (length - 1) : 0}%`;
  return layer;
}

const layerOf = (extra = "") => make("div", { className: `layer ${extra}` });

function pictureOf(caption, [height, width], ...layers) {
  const picture = make("div", { className: "picture" }, ...layers);
  picture.style.aspectRatio = `${width} / ${height}`;
  picture.style.setProperty("--aspect", width / height);
  return make("figure", {}, make("figcaption", {}, ...[caption].flat()), picture);
}

/** The page is drawn from this alone, so Back, a reload and a shared address all give the same view. */
const state = {
  values: new URLSearchParams(),
  draw: () => {},
  get(key) { return this.values.get(key); },
  number(key, fallback, most) {
    const value = Number.parseInt(this.get(key), 10);
    return Number.isNaN(value) ? fallback : Math.max(0, Math.min(most, value));
  },
  set(changes, isNewPage = false) {
    // Browsers limit how often the address may change, and a notebook's frame has none.
    const write = (method) => location.protocol !== "about:" && history[method](null, "", `#${this.values}`);
    if (isNewPage) write("replaceState");
    for (const [key, value] of Object.entries(changes)) {
      this.values.delete(key);
      for (const item of [value ?? []].flat()) this.values.append(key, item);
    }
    this.draw();
    const wait = 350 - (Date.now() - this.written);
    clearTimeout(this.writing);
    const writeNow = () => { this.written = Date.now(); write(isNewPage ? "pushState" : "replaceState"); };
    if (isNewPage || !(wait > 0)) writeNow(); else this.writing = setTimeout(writeNow, wait);
  },
  start(draw) {
    this.draw = draw;
    const read = () => { clearTimeout(this.writing); this.values = new URLSearchParams(location.hash.slice(1)); draw(); };
    addEventListener("hashchange", read);
    // After Back, the browser refills the controls by itself once the page has loaded.
    addEventListener("pageshow", () => setTimeout(() => this.draw()));
    read();
  },
};

/** Wire a Play button to `advance`, which returns whether there was a further step. `milliseconds()` lie between two. */
function player(button, advance, milliseconds) {
  let timer = null;
  const stop = () => { clearTimeout(timer); timer = null; button.textContent = "Play"; };
  const tick = () => { timer = setTimeout(tick, milliseconds()); if (!advance()) stop(); };
  button.onclick = () => {
    if (timer) return stop();
    timer = setTimeout(tick, milliseconds());
    button.textContent = "Pause";
  };
}
