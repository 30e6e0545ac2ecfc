for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody");
  const headings = [...listing.querySelectorAll("th")];

  listing.querySelector("input").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  });

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const isFigure = heading.classList.contains("n");
    const was = heading.getAttribute("aria-sort");
    const rising = was ? was === "descending" : !isFigure;
    const compare = (a, b) => isFigure ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]) * (rising ? 1 : -1)));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  }));
}
