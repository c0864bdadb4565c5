// The confidence slider, the choice of class, and the figures beside them.
if (slider) {
  const { stops } = slider;
  const input = byId("slider");
  const moveTo = (stop) => change({ stop: Math.max(0, Math.min(stop, stops.length - 1)) });

  Object.assign(input, { min: stops[0], max: stops.at(-1) });
  input.addEventListener("input", () => {
    const gaps = stops.map((stop) => Math.abs(stop - input.valueAsNumber));
    moveTo(gaps.indexOf(Math.min(...gaps)));
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (step) {
      event.preventDefault();
      moveTo(state.stop + step);
    }
  });

  const bestStop = () => {
    if (state.scope === null) return slider.best;
    const scores = stops.map((_, stop) => pointAt(stop, state.scope)[2] || 0);
    return Math.max(...scores) > 0 ? scores.lastIndexOf(Math.max(...scores)) : null;
  };
  byId("best").addEventListener("click", () => moveTo(bestStop()));

  const scope = byId("scope");
  const options = [slider.scope, ...(choosable ? names : [])];
  scope.append(...options.map((name) => html("option", {}, name)));
  scope.disabled = !choosable;
  scope.addEventListener("change", () => change({ scope: scope.selectedIndex ? scope.selectedIndex - 1 : null }));

  // Counts get room for their widest, or the slider would change length under the pointer.
  const figures = ["precision", "recall", "f1", "tp", "fp", "fn"].map(byId);
  for (const place of [3, 4, 5]) {
    figures[place].style.minWidth = `${Math.max(...slider.points.map((point) => count(point[place]).length))}ch`;
  }

  byId("controls").hidden = false;
  view(() => {
    const point = pointAt(state.stop, state.scope);
    input.value = stops[state.stop];
    input.setAttribute("aria-valuetext", slider.texts[state.stop]);
    byId("confidence").value = slider.texts[state.stop];
    byId("best").disabled = [null, state.stop].includes(bestStop());
    scope.selectedIndex = (state.scope ?? -1) + 1;
    figures.forEach((figure, place) => {
      figure.textContent = (place < 3 ? rate : count)(point[place]);
    });
  });
}
