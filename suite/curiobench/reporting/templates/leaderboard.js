// Sorts the leaderboard by the column whose heading is selected.

function sortLeaderboard(table, rows, heading) {
  const getRankText = (row) => row.cells[heading.cellIndex].dataset.rank;
  // Unranked rows go last, in their original order.
  const getRank = (row) => Number(getRankText(row)) || rows.length + 1;
  for (const row of rows.toSorted((a, b) => getRank(a) - getRank(b))) {
    row.cells[0].textContent = getRankText(row);
    table.tBodies[0].append(row);
  }
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", "descending");
}

for (const table of document.querySelectorAll(".heat-map")) {
  const rows = [...table.tBodies[0].rows];
  for (const button of table.querySelectorAll("button")) {
    button.addEventListener("click", () => sortLeaderboard(table, rows, button.closest("th")));
  }
}
