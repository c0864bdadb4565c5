// The confusion matrix, true across and predicted down, and the examples of the chosen cell.
if (data.matrix) {
  const { background, cells, examples, fixed, omitted, perCell } = data.matrix;
  const MOST_CLASSES = 20;
  const edge = names.length;
  const everyClass = names.map((_, index) => index);

  const countAt = (key, stop) => {
    const changes = cells[key] ?? [];
    let value = 0;
    for (let at = 0; at < changes.length && changes[at] <= stop; at += 2) value = changes[at + 1];
    return value;
  };

  // Mistakes at the opening confidence, largest first. The classes shown stay put as the slider moves.
  const mistakes = [];
  for (const key of Object.keys(cells)) {
    const pair = key.split(",").map(Number);
    if (pair[0] !== pair[1]) mistakes.push({ pair, size: countAt(key, state.stop) });
  }
  mistakes.sort((a, b) => b.size - a.size);
  const confusions = mistakes.filter(({ pair, size }) => size > 0 && !pair.includes(edge));
  const worstFirst = (scope) =>
    [...confusions, ...mistakes].map(({ pair }) => pair).filter((pair) => scope === null || pair.includes(scope));

  const classesShown = (scope) => {
    if (edge <= MOST_CLASSES) return everyClass;
    const shown = new Set(scope === null ? [] : [scope]);
    for (const index of [...worstFirst(scope).flat(), ...(scope === null ? everyClass : [])]) {
      if (shown.size === MOST_CLASSES) break;
      if (index !== edge) shown.add(index);
    }
    return [...shown];
  };

  const trueName = (index) => names[index] ?? "false alarm";
  const predictedName = (index) => names[index] ?? "missed";
  // Names that share a start usually differ at the end.
  const shortened = (name) => name.replace(/^(.{8}).{3,}(.{8})$/u, "$1…$2");
  const describe = ([truth, predicted]) => {
    if (truth === edge) return `False alarms of ${names[predicted]}`;
    if (predicted === edge) return `${names[truth]}, missed`;
    return truth === predicted ? `${names[truth]}, correct` : `${names[truth]} taken for ${names[predicted]}`;
  };

  let buttons, chosen, builtFor, listed;

  const build = () => {
    const classes = classesShown(state.scope);
    const shown = background ? [...classes, edge] : classes;
    const label = (name, index, scope) =>
      html("th", { scope, title: name, class: index === edge ? "edge" : "" }, html("span", {}, shortened(name)));
    const cell = (pair) => {
      if (pair[0] === edge && pair[1] === edge) return html("td");
      const button = html("button", { type: "button", "data-cell": pair });
      button.addEventListener("click", () => {
        chosen = pair;
        draw();
        byId("examples-title").scrollIntoView({ block: "nearest" });
      });
      buttons.push({ button, pair });
      return html("td", {}, button);
    };
    buttons = [];
    const long = shown.length > 7 || classes.some((index) => names[index].length > 10);
    byId("matrix").className = long ? `upright ${shown.length > 11 ? "dense" : ""}` : shown.length < 6 ? "few" : "";
    byId("matrix").replaceChildren(
      html("tr", {}, html("td"), html("th", { class: "axis", colspan: shown.length }, "True")),
      html("tr", {}, html("th", { class: "axis" }, "Predicted"), ...shown.map((i) => label(trueName(i), i, "col"))),
      ...shown.map((row) => html("tr", {}, label(predictedName(row), row, "row"), ...shown.map((i) => cell([i, row])))),
    );
    const part =
      state.scope === null
        ? `Showing the ${classes.length} most confused of ${count(edge)} classes; choose a class for its own.`
        : `Showing this class and the ${classes.length - 1} that it is most confused with.`;
    byId("matrix-note").textContent = [
      fixed,
      edge > MOST_CLASSES ? part : "",
      omitted ? `For size, some cells that never exceed ${count(omitted)} are left empty.` : "",
      "Click a cell for examples.",
    ].join(" ");
    const first = state.scope ?? classes[0];
    const opens = ({ pair }) =>
      countAt(pair, state.stop) && pair.every((i) => shown.includes(i)) && pair.includes(state.scope ?? pair[0]);
    chosen = mistakes.find(opens)?.pair ?? [first, first];
    builtFor = state.scope;
  };

  const sketch = (drawn, thumbnail) => {
    const [frame, ...boxes] = drawn.slice(0, 3).map((r) => r && { x: r[0], y: r[1], width: r[2] || 1, height: r[3] || 1 });
    const shapes = drawn.slice(3);
    const colour = (side) => (side ? "prediction" : "truth");
    const shape = (paths, side) =>
      (paths ?? []).flatMap((d, dots) => (d ? [svg("path", { d, class: `${colour(side)} ${dots ? "dots" : "strokes"}` })] : []));
    return svg(
      "svg",
      { viewBox: "0 0 280 210", "aria-hidden": true, class: shapes.length ? "shaped" : "" },
      thumbnail ? svg("image", { ...frame, href: thumbnail }) : svg("rect", { ...frame, class: "frame" }),
      ...boxes.flatMap((box, side) => (box ? [svg("rect", { ...box, class: colour(side) })] : [])),
      ...shapes.flatMap(shape),
    );
  };

  const drawExamples = () => {
    const total = countAt(chosen, state.stop);
    const members = (examples[chosen] ?? []).filter(([first, end]) => first <= state.stop && state.stop < end);
    const shown = members.slice(0, perCell);
    const drawn = shown.some((example) => example[4]);
    const bare = shown.filter((example) => example[4] && !example[5]).length;
    let note = `A sample: ${shown.length} of ${count(total)}.`;
    if (!shown.length) note = total ? `The report holds no example of these ${count(total)}.` : "None.";
    else if (shown.length === total) note = `All ${total}.`;
    if (bare) note += ` ${bare < shown.length ? "Some are" : "They are"} drawn without a thumbnail.`;
    if (shown.length && !drawn) note += " Samples are numbered from 0.";
    byId("examples-title").textContent = describe(chosen);
    byId("examples-note").textContent = note;
    byId("key").hidden = !drawn;
    if (listed?.length === shown.length && shown.every((example, at) => example === listed[at])) return;
    listed = shown;
    byId("example-list").replaceChildren(
      ...shown.map(([, , title, caption, figures, thumbnail]) =>
        html("li", {}, figures ? sketch(figures, thumbnail) : "", html("b", {}, title), caption),
      ),
    );
  };

  const compact = (value) => {
    if (value >= 9999.5) return value < 999500 ? `${Math.round(value / 1e3)}k` : `${Math.round(value / 1e6)}M`;
    return String(value >= 100 ? Math.round(value) : Number(value.toPrecision(2)));
  };

  const draw = () => {
    if (builtFor !== state.scope) build();
    const falseAlarms = everyClass.reduce((sum, index) => sum + countAt([edge, index], state.stop), 0);
    const asShares = byId("shares").checked;
    const figure = byId("matrix").classList.contains("dense") ? compact : count;
    for (const cell of buttons) {
      const { button, pair } = cell;
      const [truth, predicted] = pair;
      const value = countAt(pair, state.stop);
      const share = value && value / (data.columns.Truths[truth] ?? falseAlarms);
      const pressed = String(pair) === String(chosen);
      const look = String([value, share, pressed, asShares]);
      if (cell.look === look) continue;
      cell.look = look;
      const percent = share < 0.005 ? "<1" : String(Math.round(100 * share));
      // On a linear scale, the rare mistakes that one looks for would not show.
      const depth = value && 0.08 + (truth === predicted ? 0.92 : 0.62) * Math.sqrt(share);
      button.textContent = value ? (asShares ? percent : figure(value)) : "";
      button.title = `${describe(pair)}: ${count(value)}`;
      button.style.background = value ? `rgb(var(${truth === predicted ? "--right" : "--wrong"}) / ${depth})` : "";
      button.style.color = truth === predicted && depth > 0.6 ? "white" : "";
      button.setAttribute("aria-pressed", pressed);
    }
    drawExamples();
  };

  if (edge) {
    byId("shares").addEventListener("change", draw);
    byId("shares-label").hidden = byId("examples").hidden = false;
    byId("mistakes").classList.toggle("many", edge > 10);
    view(draw);
  } else {
    byId("matrix-note").textContent = "There are no classes.";
  }
}
