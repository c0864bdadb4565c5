// The class table: sorted, searched, and a page at a time so that it keeps up with the slider.
{
  const PAGE = 100;
  const columns = Object.entries(data.columns).map(([title, values]) => ({ title, value: (index) => values[index] }));
  const follows = slider && !("TP" in data.columns);
  if (follows) {
    for (const [title, place] of Object.entries({ TP: 3, FP: 4, FN: 5, Precision: 0, Recall: 1, F1: 2 })) {
      columns.push({ title, moves: true, value: (index) => pointAt(state.stop, index)[place] });
    }
  }
  const nameColumn = { title: "Class", value: (index) => names[index] };
  const collator = new Intl.Collator(undefined, { numeric: true });
  let [sortedBy, direction, page] = [null, 1, 0];

  const compare = (a, b) => {
    const [x, y] = [sortedBy.value(a), sortedBy.value(b)];
    if (!defined(x) || !defined(y)) return defined(y) - defined(x);
    return direction * (sortedBy === nameColumn ? collator.compare(x, y) : x - y);
  };

  const headers = [nameColumn, ...columns].map((column) => {
    const button = html("button", { type: "button" }, column.title);
    const header = html("th", { scope: "col", class: column.moves ? "moves" : "" }, button);
    header.addEventListener("click", () => {
      [sortedBy, direction, page] = [column, sortedBy === column ? -direction : 1, 0];
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      draw();
    });
    return header;
  });
  byId("class-table").tHead.append(html("tr", {}, ...headers));

  const newRow = (index) => {
    const name = choosable ? html("button", { type: "button" }, names[index]) : html("span", {}, names[index]);
    if (choosable) name.addEventListener("click", () => change({ scope: state.scope === index ? null : index }));
    const header = html("th", { scope: "row", title: names[index] }, name);
    return html("tr", {}, header, ...columns.map(() => html("td")));
  };

  // Rows are kept, since only a few of their figures change at a time.
  const rows = [];
  const row = (index) => {
    const tr = (rows[index] ??= newRow(index));
    tr.classList.toggle("chosen", state.scope === index);
    columns.forEach(({ title, value }, at) => {
      const [cell, figure] = [tr.cells[at + 1], (data.counts.includes(title) ? count : rate)(value(index))];
      if (cell.textContent !== figure) cell.textContent = figure;
    });
    return tr;
  };

  const draw = () => {
    const wanted = byId("search").value.trim().toLowerCase();
    const found = names.flatMap((name, index) => (name.toLowerCase().includes(wanted) ? [index] : []));
    if (sortedBy) found.sort(compare);
    const shown = found.slice(page * PAGE, (page + 1) * PAGE).map(row);
    const body = byId("class-table").tBodies[0];
    if (body.rows.length !== shown.length || shown.some((tr, at) => tr !== body.rows[at])) body.replaceChildren(...shown);
    byId("pages").hidden = found.length <= PAGE;
    byId("rows").textContent = `${count(page * PAGE + 1)} to ${count(page * PAGE + shown.length)} of ${count(found.length)}`;
    byId("previous").disabled = page === 0;
    byId("next").disabled = (page + 1) * PAGE >= found.length;
    byId("classes-note").textContent = [
      data.classes > names.length ? `Only the ${count(names.length)} of ${count(data.classes)} classes with most truths.` : "",
      follows ? `From TP on, at confidence ${slider.texts[state.stop]}.` : (data.matrix?.fixed ?? ""),
      `Click a heading to sort${choosable ? ", or a name to see that class above" : ""}.`,
    ].join(" ");
  };

  const turnTo = (number) => {
    page = number;
    draw();
  };
  byId("search").hidden = names.length <= 12;
  byId("search").addEventListener("input", () => turnTo(0));
  byId("previous").addEventListener("click", () => turnTo(page - 1));
  byId("next").addEventListener("click", () => turnTo(page + 1));
  view(draw);
}
