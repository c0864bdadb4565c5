// The curves. Their coordinates are thousandths of the frame.
if (slider) {
  const [LEFT, TOP, WIDTH, HEIGHT] = [44, 8, 286, 200];
  const COLOURS = ["#e69f00", "#009e73", "#56b4e9", "#cc79a7", "#d62728", "#7e57c2", "#8c564b", "#a3a814"];
  // More faint lines than this would be a blot, and slow to draw.
  const MOST_LINES = 200;
  const UNIT_TICKS = [0, 200, 400, 600, 800, 1000].map((tick) => [tick, String(tick / 1000)]);
  const across = (x) => +(LEFT + (x * WIDTH) / 1000).toFixed(1);
  const up = (y) => +(TOP + HEIGHT - (y * HEIGHT) / 1000).toFixed(1);

  // An undefined point breaks the line.
  const outline = (points) => {
    let path = "";
    for (let at = 0; at < points.length; at += 2) {
      const joined = at > 0 && defined(points[at - 1]);
      if (defined(points[at + 1])) path += `${joined ? "L" : "M"}${across(points[at])} ${up(points[at + 1])}`;
    }
    return path;
  };
  const line = (points, kind, colour = "") => svg("path", { d: outline(points), class: kind, style: `color:${colour}` });
  const dot = (x, y, colour = "", r = 4.5) =>
    defined(x) && defined(y) ? svg("circle", { cx: across(x), cy: up(y), r, class: "dot", style: `color:${colour}` }) : "";
  const text = (x, y, anchor, words, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);
  const entry = (words, colour = "") => html("span", { style: `--swatch:${colour || "var(--main)"}` }, words);

  // Adds a card, and returns its parts: two that stay between changes of class, and one that always moves.
  const card = ({ id, title, note, axes, ticks = UNIT_TICKS, diagonal, beside }) => {
    const parts = { lines: svg("g"), moving: svg("g"), legend: html("p", { class: "legend" }) };
    const picture = svg(
      "svg",
      { viewBox: "0 0 340 246", role: "img", "aria-label": title },
      ...ticks.flatMap(([x, label]) => [line([x, 0, x, 1000], "grid"), text(across(x), up(0) + 15, "middle", label)]),
      ...UNIT_TICKS.flatMap(([y, label]) => [line([0, y, 1000, y], "grid"), text(LEFT - 6, up(y) + 4, "end", label)]),
      text(across(500), 242, "middle", axes[0]),
      text(-up(500), 11, "middle", axes[1], { transform: "rotate(-90)" }),
      diagonal ? line([0, 0, 1000, 1000], "guide") : "",
      parts.lines,
      parts.moving,
    );
    const caption = html("p", { class: "note" }, note && `${note[0].toUpperCase()}${note.slice(1)}.`);
    const section = html("section", { id, class: "card" }, html("h2", {}, title), picture, parts.legend, caption);
    if (beside) byId("group-curves").append(section);
    else byId("curves").insertBefore(section, byId("errors"));
    return parts;
  };

  const { stops } = slider;
  const place = (value) => (1000 * (value - stops[0])) / (stops.at(-1) - stops[0] || 1);
  const short = (value) => String(Number(value.toPrecision(3)));
  const rates = card({
    id: "confidence_curve",
    title: "By confidence",
    note: `At the slider's ${stops.length} stops`,
    axes: ["Confidence", ""],
    ticks: UNIT_TICKS.map(([x]) => [x, short(stops[0] + (x / 1000) * (stops.at(-1) - stops[0]))]),
  });
  view(() => {
    const colours = [COLOURS[0], COLOURS[1], ""];
    const points = stops.map((_, stop) => pointAt(stop, state.scope).map((value) => (value ?? NaN) * 1000));
    const x = place(stops[state.stop]);
    rates.moving.replaceChildren(
      line([x, 0, x, 1000], "guide"),
      ...colours.map((colour, k) => line(stops.flatMap((stop, at) => [place(stop), points[at][k]]), "main", colour)),
      ...colours.map((colour, k) => dot(x, points[state.stop][k], colour)),
    );
    rates.legend.replaceChildren(...["Precision", "Recall", "F1"].map((name, k) => entry(name, colours[k])));
  });

  for (const chart of data.charts) {
    const { lines, moving, legend } = card(chart);
    const { main, bars = [], classes = [] } = chart;
    const curved = classes.flatMap((curve, index) => (curve ? [{ ...curve, name: names[index] }] : []));
    let drawnFor;

    const drawLines = () => {
      const chosen = classes[state.scope];
      const named = !chosen && curved.length > 1 && curved.length <= COLOURS.length ? curved : [];
      const others = named.length || curved.length < 2 ? [] : curved;
      const faint = others.filter((_, at) => at % Math.ceil(others.length / MOST_LINES) === 0);
      const width = WIDTH / bars.length;
      const empty = ![main, ...curved].some(({ points }) => points.length);
      lines.replaceChildren(
        ...bars.map((share, at) =>
          svg("rect", { x: LEFT + at * width + 1, y: up(share), width: width - 2, height: up(0) - up(share) }),
        ),
        svg("path", { d: faint.map(({ points }) => outline(points)).join(""), class: `faint ${faint.length > 30 ? "many" : ""}` }),
        ...named.map(({ points }, at) => line(points, "class", COLOURS[at])),
        line(main.points, "main"),
        chosen ? line(chosen.points, "main", COLOURS[4]) : "",
        ...(bars.length ? main.points.flatMap((x, at) => (at % 2 ? [] : [dot(x, main.points[at + 1], "", 3)])) : []),
        ...(empty ? chart.ifEmpty.map((words, at) => text(across(500), 100 + 16 * at, "middle", words)) : []),
      );
      const some = faint.length < others.length ? `${faint.length} of ` : "";
      legend.replaceChildren(
        entry(`${chart.name} ${main.caption}`),
        chosen ? entry(`${names[state.scope]} ${chosen.caption}`, COLOURS[4]) : "",
        ...named.map(({ name, caption }, at) => entry(`${name} ${caption}`, COLOURS[at])),
        others.length ? entry(`${some}${count(others.length)} classes`, "var(--faint)") : "",
      );
      drawnFor = state.scope;
    };

    view(() => {
      if (drawnFor !== state.scope) drawLines();
      const [precision, recall] = pointAt(state.stop, state.scope).map((value) => (value ?? NaN) * 1000);
      const mark = chart.marks?.[state.stop];
      if (chart.id === "PR_curve") moving.replaceChildren(dot(recall, precision, state.scope === null ? "" : COLOURS[4]));
      else moving.replaceChildren(mark ? dot(...mark) : "");
    });
  }
}
