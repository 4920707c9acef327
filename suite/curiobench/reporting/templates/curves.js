// Draws the learning curves with plotly.js, each panel only while it is near the viewport.

const PLOT_CONFIG = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
const AXIS_STYLE = { gridcolor: "#eceef1", linecolor: "#9aa3ad", zeroline: false, automargin: true };

async function decompress(element) {
  const response = await fetch(`data:application/gzip;base64,${element.textContent}`);
  return new Response(response.body.pipeThrough(new DecompressionStream("gzip"))).text();
}

async function loadPlottingLibrary() {
  const script = document.createElement("script");
  script.textContent = await decompress(document.getElementById("plotting-library"));
  document.head.append(script);
}

// Plotly interprets HTML-like tags and entities in text.
function escapeText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function makeBand(curve, colour) {
  return {
    x: [...curve.steps, ...curve.steps.toReversed()],
    y: [...curve.high, ...curve.low.toReversed()],
    mode: "none",
    fill: "toself",
    fillcolor: `${colour}22`,
    hoverinfo: "skip",
  };
}

// `view` is "mean", "all" or a seed. The name is passed as `meta`, so it is never a template.
function makeTraces(curve, button, view) {
  const { colour, dashes } = button.dataset;
  const makeLine = (y, width, suffix, interval = "") => ({
    x: curve.steps,
    y,
    mode: y.length < 3 ? "lines+markers" : "lines",
    line: { color: colour, dash: dashes || "solid", width },
    meta: [escapeText(button.textContent)],
    hovertemplate: `%{meta[0]}${suffix}<br><b>%{y}</b> ${interval}<br>at %{x}<extra></extra>`,
    hoverlabel: { bordercolor: colour },
  });
  if (view !== "mean") {
    return curve.seeds.flatMap((seed, index) => {
      if (view !== "all" && view !== seed) return [];
      return makeLine(curve.scores[index], view === "all" ? 1 : 2, `, seed ${seed}`);
    });
  }
  if (!curve.low) return [makeLine(curve.mean, 2, "")];
  const format = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const text = curve.low.map((low, index) => `[${format(low)}, ${format(curve.high[index])}]`);
  return [makeBand(curve, colour), { ...makeLine(curve.mean, 2, "", "%{text}"), text }];
}

function makeLayout(panel) {
  const range = panel.hasUnitRange ? { autorangeoptions: { include: [-0.03, 1.03] } } : {};
  return {
    margin: { l: 46, r: 14, t: 4, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#4d555d" },
    showlegend: false,
    hovermode: "closest",
    hoverdistance: -1,
    hoverlabel: { bgcolor: "#fff", font: { size: 12, color: "#1c2024" } },
    // On a touch screen, dragging scrolls the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: "keep-zoom",
    xaxis: {
      ...AXIS_STYLE,
      title: { text: escapeText(panel.unit), standoff: 4, font: { size: 12 } },
      range: [0, panel.end],
      hoverformat: ",.0f",
    },
    yaxis: {
      ...AXIS_STYLE,
      ...range,
      title: { text: escapeText(panel.label), standoff: 6, font: { size: 12 } },
      hoverformat: ",.3~r",
    },
  };
}

let libraryPromise;

function setUpCurves(figure) {
  const buttons = [...figure.querySelectorAll(".legend button")];
  const plots = [...figure.querySelectorAll(".plot")];
  const viewSelect = figure.querySelector("select");
  const nearbyPlots = new Set();
  const stalePlots = new Set(plots);
  const isPressed = (button) => button.ariaPressed === "true";
  let panelsPromise;

  async function drawStalePlots() {
    if (!nearbyPlots.size) return;
    libraryPromise ??= loadPlottingLibrary();
    panelsPromise ??= decompress(figure.querySelector("script")).then(JSON.parse);
    const [panels] = await Promise.all([panelsPromise, libraryPromise]);
    for (const plot of nearbyPlots) {
      if (!stalePlots.delete(plot)) continue;
      const panel = panels[plots.indexOf(plot)];
      const traces = panel.curves.flatMap((curve, index) =>
        curve && isPressed(buttons[index]) ? makeTraces(curve, buttons[index], viewSelect.value) : [],
      );
      await Plotly.react(plot, traces, makeLayout(panel), PLOT_CONFIG);
    }
  }

  function redraw() {
    for (const plot of plots) stalePlots.add(plot);
    drawStalePlots();
  }

  viewSelect.addEventListener("change", redraw);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      button.ariaPressed = String(!isPressed(button));
      redraw();
    });
  }
  for (const control of figure.querySelectorAll("[data-select]")) {
    control.addEventListener("click", () => {
      for (const button of buttons) button.ariaPressed = control.dataset.select;
      redraw();
    });
  }
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) nearbyPlots.add(target);
        else nearbyPlots.delete(target);
      }
      drawStalePlots();
    },
    { rootMargin: "400px" },
  );
  for (const plot of plots) observer.observe(plot);
}

document.querySelectorAll(".curves").forEach(setUpCurves);
