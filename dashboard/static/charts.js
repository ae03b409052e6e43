// Draws Plotly figures into the cards of parts.html, each when it first comes into view.
"use strict";

const charts = (() => {
  const DOUBLE_CLICK_MS = 300;
  const PAPER = { width: 660, height: 250 }; // fits A4 and Letter
  const waiting = new Map();
  const near = new Set();
  let picking, doubleClickedAt = -Infinity;

  function localTime(text) {
    const [year, month, day, hour = 0, minute = 0, second = 0] = text.split(/[- :]/).map(Number);
    return new Date(year, month - 1, day, hour, minute).getTime() + second * 1000;
  }

  function template(width) {
    const style = getComputedStyle(document.documentElement);
    const colour = (name) => style.getPropertyValue(name).trim();
    const narrow = width < 480;
    const axis = {
      gridcolor: colour("--grid"),
      zerolinecolor: colour("--line"),
      title: { standoff: 8, font: { size: 12 } },
      separatethousands: true,
      exponentformat: "none",
      automargin: true,
    };
    return {
      layout: {
        font: { family: style.fontFamily, size: narrow ? 11 : 12, color: colour("--soft") },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { l: narrow ? 44 : 56, r: 14, t: 30, b: 42 },
        showlegend: true,
        hoverdistance: 60, // so that a click between sparse points still finds one
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
        hoverlabel: { namelength: -1, bgcolor: colour("--card"), bordercolor: colour("--line"), font: { color: colour("--ink") } },
        modebar: { bgcolor: "rgba(0,0,0,0)", color: colour("--soft"), activecolor: colour("--ink") },
        // On a phone a drag should scroll the page.
        dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
        xaxis: axis,
        yaxis: { ...axis, hoverformat: ".3~r" },
      },
    };
  }

  async function draw(card) {
    const figure = waiting.get(card);
    if (!figure) return;
    waiting.delete(card);
    const plot = card.querySelector(".plot");
    const fresh = !plot.data;
    await Plotly.react(plot, figure.data, { template: template(plot.clientWidth), ...figure.layout }, {
      responsive: true,
      displaylogo: false,
      showTips: false,
      doubleClickDelay: DOUBLE_CLICK_MS,
      modeBarButtons: [["zoom2d", "pan2d", "toImage"]],
    });
    card.dataset.drawn = "";
    if (fresh) {
      const tell = (name, detail) => card.dispatchEvent(new CustomEvent(name, { bubbles: true, detail }));
      plot.on("plotly_click", ({ points: [{ data, pointIndex }] }) => {
        clearTimeout(picking);
        if (performance.now() < doubleClickedAt + DOUBLE_CLICK_MS) return;
        picking = setTimeout(tell, DOUBLE_CLICK_MS, "pick", data.x[pointIndex[1] ?? pointIndex]);
      });
      plot.on("plotly_doubleclick", () => {
        doubleClickedAt = performance.now();
        clearTimeout(picking);
        tell("zoom", null);
      });
      plot.on("plotly_relayout", (change) => {
        const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
        // On a date axis they are local times, as "2027-01-02 09:00".
        if (ends.every(Boolean) && plot.layout.xaxis.type === "date") tell("zoom", ends.map(localTime));
      });
    }
  }

  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) {
        near.add(target);
        setTimeout(draw, 0, target);
      } else near.delete(target);
    }
  });

  // A null figure shows the card's own words for "nothing to draw".
  function show(card, figure) {
    card.querySelector(".empty").hidden = Boolean(figure);
    waiting.set(card, figure);
    watcher.observe(card);
    if (near.has(card)) setTimeout(draw, 0, card);
  }

  for (const source of document.querySelectorAll(".chart script")) {
    show(source.parentElement, JSON.parse(source.textContent));
  }
  const resize = (size) => document.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.relayout(plot, size));
  addEventListener("beforeprint", () => {
    [...waiting.keys()].forEach(draw);
    resize(PAPER);
  });
  addEventListener("afterprint", () => resize({ width: null, height: null, autosize: true }));
  return { show };
})();
