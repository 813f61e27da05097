"use strict";
(() => {
  const { agents } = JSON.parse(document.getElementById("data").textContent);

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function strip(address, extraClass = "", ...children) {
    const element = make("div", { className: `strip ${extraClass}` }, ...children);
    element.style.backgroundImage = `url(${address})`;
    return element;
  }

  function setUpViewer(root, viewer, names, percents) {
    const [panels, slider, percent, mark, play, caption] =
      [".panels", ".step", ".percent", ".mark", ".play", "output"].map((selector) => root.querySelector(selector));
    const count = viewer.steps.length;
    const masks = [];
    panels.append(make("figure", {}, make("figcaption", {}, "screen and clean frame"),
      strip(viewer.screens, "screen"), strip(viewer.frames)));
    for (const name of names.filter((item) => Object.hasOwn(viewer.methods, item))) {
      const mask = make("div", { className: "chosen" });
      const figure = make("figure", {}, make("figcaption", {}, name), strip(viewer.methods[name].map), strip(viewer.frames, "", mask));
      figure.dataset.method = name;
      panels.append(figure);
      masks.push([mask, viewer.methods[name].chosen]);
    }
    percent.append(...percents.map((value) => make("option", {}, `${value} %`)));
    percent.selectedIndex = Math.floor(percents.length / 2);
    slider.max = count - 1;
    panels.style.setProperty("--count", count);

    function showStep() {
      const index = slider.valueAsNumber;
      panels.style.setProperty("--place", `${count > 1 ? (100 * index) / (count - 1) : 0}%`);
      caption.textContent = `step ${viewer.steps[index]}: ${viewer.actions[index]}`;
    }
    function showDeletion() {
      const grey = viewer.fill;
      panels.style.setProperty("--fill", mark.checked ? "#ff40c0" : `rgb(${grey}, ${grey}, ${grey})`);
      for (const [mask, chosen] of masks) mask.style.maskImage = `url(${chosen[percent.selectedIndex]})`;
    }
    let timer = null;
    play.onclick = () => {
      clearInterval(timer);
      timer = timer ? null : setInterval(() => { slider.value = (slider.valueAsNumber + 1) % count; showStep(); }, 160);
      play.textContent = timer ? "Pause" : "Play";
    };
    slider.oninput = showStep;
    percent.onchange = mark.onchange = showDeletion;
    showStep();
    showDeletion();
  }

  function setUpAgent(article, agent) {
    const boxes = agent.methods.map(({ name }) => make("input", { type: "checkbox", checked: true, value: name, onchange: draw }));
    article.querySelector(".methods").append(...boxes.map((box) => make("label", {}, box, ` ${box.value}`)));
    const best = agent.methods.filter((method) => !method.control).slice(0, 3);
    for (const button of article.querySelectorAll("[data-choose]")) {
      button.onclick = () => {
        agent.methods.forEach((method, index) => {
          boxes[index].checked = button.dataset.choose === "all" || method.control || best.includes(method);
        });
        draw();
      };
    }
    const viewer = article.querySelector(".viewer");
    viewer.hidden = !agent.viewer;
    if (agent.viewer) setUpViewer(viewer, agent.viewer, boxes.map((box) => box.value), agent.percents);

    function draw() {
      const off = new Set(boxes.filter((box) => !box.checked).map((box) => box.value));
      for (const element of article.querySelectorAll("[data-method]")) element.hidden = off.has(element.dataset.method);
      for (const section of article.querySelectorAll("[data-figure]")) {
        const figure = structuredClone(agent.figures[section.dataset.figure]);
        section.hidden = !figure;
        if (!figure) continue;
        const traces = figure.data.filter((trace) => !off.has(trace.meta));
        // A legend takes more lines on a narrow page, and must not squeeze the chart.
        const entries = figure.layout.showlegend === false ? 0 : traces.filter((trace) => trace.name).length;
        const height = figure.layout.height + 20 * Math.ceil(entries / Math.max(1, Math.floor(section.clientWidth / 190)));
        const chart = section.querySelector(".chart");
        chart.style.height = `${height}px`;
        Plotly.react(chart, traces, { ...figure.layout, height }, { responsive: true, displayModeBar: false });
      }
    }
    return draw;
  }

  const articles = [...document.querySelectorAll("article")];
  const draws = agents.map((agent, index) => setUpAgent(articles[index], agent));
  const choice = document.getElementById("agent");
  choice.append(...agents.map(({ name }) => make("option", {}, name)));
  choice.onchange = () => {
    articles.forEach((article, index) => { article.hidden = index !== choice.selectedIndex; });
    draws[choice.selectedIndex]();
  };
  choice.onchange();
})();
