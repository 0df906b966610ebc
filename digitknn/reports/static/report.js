// Filters each section's articles: by a cell of its confusion matrix, and by its checkbox.
// A checkbox named X keeps the articles that have a data-X attribute.

for (const section of document.querySelectorAll("section")) {
  const articles = [...section.querySelectorAll("article")];
  const buttons = section.querySelectorAll("button[data-cell]");
  const checkbox = section.querySelector("input");
  let cell = null;

  const filter = () => {
    for (const article of articles) {
      const isOtherKind = !(checkbox.name in article.dataset);
      article.hidden = (checkbox.checked && isOtherKind) || (cell !== null && article.dataset.cell !== cell);
    }
    for (const button of buttons) button.ariaPressed = String(button.dataset.cell === cell);
    const shown = articles.filter((article) => !article.hidden).length;
    section.querySelector("output").value = `${shown} of ${articles.length} shown${cell ? `: ${cell}` : ""}`;
  };
  const filterAndShow = () => {
    filter();
    section.querySelector("h3")?.scrollIntoView();
  };

  checkbox.onchange = filterAndShow;
  for (const button of buttons) {
    button.onclick = () => {
      cell = cell === button.dataset.cell ? null : button.dataset.cell;
      filterAndShow();
    };
  }
  section.querySelector(".everything")?.addEventListener("click", () => {
    [cell, checkbox.checked] = [null, false];
    filter();
  });
  filter();
}
