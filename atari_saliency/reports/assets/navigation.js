// The sticky bar's contents and agent, and the meaning of a term where it stands.

function drawContents() {
  const headings = findAll("main h2").filter((heading) => heading.checkVisibility() && !heading.closest("#appendix article"));
  const entry = (text, target) => make("button", { type: "button", onclick: () => { find("#contents").open = false; target.scrollIntoView(); } }, text);
  find("#contents div").replaceChildren(entry("The answer", find("header")), ...headings.map((heading) => entry(heading.textContent, heading)));
}

function explainTerm(term) {
  const meaning = find("#meaning");
  meaning.textContent = `${term.textContent}: ${term.title}.`;
  meaning.showPopover();
  const box = term.getBoundingClientRect();
  const left = Math.max(8, Math.min(box.left, document.documentElement.clientWidth - meaning.offsetWidth - 8));
  Object.assign(meaning.style, { left: `${left + scrollX}px`, top: `${box.bottom + scrollY + 4}px` });
}

document.addEventListener("click", (event) => {
  if (event.target.matches(".term")) explainTerm(event.target);
  if (!event.target.closest("#contents")) find("#contents").open = false;
});
find("#to-appendix")?.addEventListener("click", () => find("#appendix").scrollIntoView());
keepClearOf(find("#chosen"));
