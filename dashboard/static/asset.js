// The asset's charts: fetches their figures, and follows the period, the cursor and new results.
"use strict";

(() => {
  const ARCHIVE_GRACE_MS = 20000;
  const byId = (id) => document.getElementById(id);
  const summary = byId("summary").dataset;
  // The address holds the whole view, so that a reload, Back and a bookmark keep it.
  const chosen = (name) => new URLSearchParams(location.search).get(name);
  // The first figures are on their way while the chart library loads.
  const ready = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  const asked = {};
  let shown = null, view = 0; // the server's answer for the evidence, and a count of the periods
  let drawn = null, movedAt = Date.now(), loading = 0;

  // On a first visit the chart library takes a while to start. Plain SVG lines stand in.
  function sketch(card, figure) {
    if (!figure) return;
    const lines = figure.data.filter((trace) => trace.line), { x } = lines[0];
    const levels = lines.flatMap((trace) => trace.y), top = Math.ceil(Math.max(...levels)), bottom = Math.min(...levels);
    const box = byId("sketch").content.firstElementChild.cloneNode(true), blank = box.querySelector("path");
    for (const { y, line } of lines) {
      const step = (level, i) => `${y[i - 1] == null ? "M" : "L"}${(x[i] - x[0]) / (x.at(-1) - x[0] || 1)},${(top - level) / (top - bottom || 1)}`;
      const path = blank.parentNode.appendChild(blank.cloneNode());
      path.setAttribute("d", y.map((level, i) => (level === null ? "" : step(level, i))).join(""));
      path.setAttribute("stroke", line.color);
    }
    const labels = [`${top} dB`, live.moments.format(x[0]), live.moments.format(x.at(-1))];
    box.querySelectorAll("span").forEach((span, index) => (span.textContent = labels[index]));
    card.append(box);
  }

  async function load(kind, parameters) {
    const given = Object.entries({ name: summary.asset, ...parameters }).filter(([, value]) => value);
    const url = (asked[kind] = `/figures/${kind}?${new URLSearchParams(given)}`);
    const cards = byId(kind).querySelectorAll(".chart");
    loading++;
    try {
      const response = await fetch(url);
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.detail);
      if (kind === "trends" && !window.Plotly) sketch(cards[0], answer.figures.health);
      await ready;
      if (url !== asked[kind]) return null;
      for (const card of cards) {
        const figure = answer.figures[card.dataset.chart];
        // The same revision keeps a reader's zoom and hidden traces through a live update.
        if (figure) figure.layout.uirevision = kind === "window" ? `${chosen("at")} ${answer.channel}` : `${view} ${parameters.indicator} ${parameters.channel}`;
        delete card.dataset.failure;
        charts.show(card, figure);
      }
      return answer;
    } catch (error) {
      for (const card of cards) card.dataset.failure = `Could not be loaded. ${error.message}`;
      drawn = null;
      return null;
    } finally {
      loading--;
    }
  }

  function period() {
    const days = chosen("days"), from = days && new Date(summary.time - days * 86400e3).toISOString();
    return { start: chosen("start") ?? from, end: chosen("end") };
  }

  function loadTrends() {
    for (const tab of byId("periods").children) {
      tab.ariaCurrent = !chosen("start") && tab.dataset.days === (chosen("days") ?? "") ? "true" : null;
    }
    return load("trends", period());
  }

  function loadIndicator() {
    const indicator = chosen("indicator") ?? shown.indicator;
    byId("indicators").value = indicator;
    return load("indicator", { ...period(), indicator, channel: shown.indicator_channel });
  }

  // These follow the evidence's channel, and the period.
  async function loadHistory() {
    if (!shown) return;
    await loadIndicator();
    if (!byId("waterfall").hidden) await load("waterfall", { ...period(), channel: shown.channel });
  }

  async function loadWindow() {
    const answer = await load("window", Object.fromEntries(["at", "channel", "fault", "versus"].map((name) => [name, chosen(name)])));
    if (!answer) return;
    describe((shown = answer));
    const at = chosen("at") && new Date(chosen("at")).getTime();
    charts.mark([
      { name: "Chosen", time: shown.lead === "indicator" ? at : at && shown.time, dash: "solid" },
      { name: "Compared with", time: chosen("versus") && shown.versus, dash: "dot" },
    ].filter(({ time }) => time));
  }

  // Only when they differ, so that a live update does not close a list that is open.
  function fill(select, children) {
    const same = children.length === select.children.length && children.every((child, n) => child.isEqualNode(select.children[n]));
    if (!same) select.replaceChildren(...children);
  }

  function describe({ time, versus, channel, channels, lead, indicators, reason, level, notes }) {
    const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const where = channels.length > 1 ? `on channel ${channel} ` : "", over = versus ? `, over ${live.moments.format(versus)}` : "";
    byId("signal-time").textContent = time && lead !== "indicator" ? `${where}at ${live.moments.format(time)}${over}` : "";
    Object.assign(byId("signal-reason"), { textContent: `At that time: ${reason}`, className: `banner ${level}`, hidden: !(chosen("at") && reason) });
    fill(byId("signal-notes"), notes.map((textContent) => element("p", { className: "banner", textContent })));
    byId("latest").hidden = !chosen("at");
    fill(byId("channel"), channels.map((name) => new Option(`Channel ${name}`, name)));
    Object.assign(byId("channel"), { value: channel, hidden: channels.length < 2 });
    fill(byId("indicators"), [...new Set(indicators.map(([group]) => group))].map((label) => {
      const group = element("optgroup", { label });
      group.append(...indicators.filter(([own]) => own === label).map(([, name, title]) => new Option(title, name)));
      return group;
    }));
    const wanted = chosen("versus") ?? (versus ? "baseline" : "none"), dated = !["baseline", "none"].includes(wanted);
    byId("versus").value = dated ? "date" : wanted;
    byId("versus-date").hidden = !dated;
    if (dated && document.activeElement !== byId("versus-date")) {
      const date = new Date(wanted);
      byId("versus-date").value = new Date(date - date.getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
    }
    for (const card of document.querySelectorAll(".evidence .chart")) card.classList.toggle("lead", card.dataset.chart === lead);
  }

  function keep(changes) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(changes)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    history.replaceState(null, "", url);
  }

  function choose(changes) {
    keep(changes);
    return loadWindow().then(loadHistory);
  }

  function setPeriod(days, zoom) {
    const [start, end] = (zoom ?? []).map((ms) => new Date(ms).toISOString());
    keep({ days, start, end });
    view++;
    loadTrends().then(loadHistory);
  }

  // The charts come from the archive, which is a moment behind the agents.
  async function follow() {
    const news = `${summary.archived} ${summary.events} ${summary.facts}`;
    if (+summary.archived >= +summary.time || news !== drawn) movedAt = Date.now();
    const waited = Date.now() - (+summary.archived ? movedAt : summary.time);
    byId("unarchived").hidden = waited < ARCHIVE_GRACE_MS;
    if (loading || news === drawn) return;
    drawn = news;
    // Nothing competes with what is in view when the page opens.
    const steps = location.hash === "#signal" ? [loadWindow, loadHistory, loadTrends] : [loadTrends, loadWindow, loadHistory];
    for (const step of steps) await step();
  }

  byId("periods").addEventListener("click", ({ target }) => {
    if ("days" in target.dataset) setPeriod(target.dataset.days, null);
  });
  byId("channel").addEventListener("change", ({ target }) => choose({ channel: target.value }));
  // Another date starts as the one that is shown, so that the next point chosen is laid over it.
  byId("versus").addEventListener("change", ({ target: { value } }) => {
    choose({ versus: value === "date" ? new Date(shown?.time ?? +summary.time).toISOString() : value });
  });
  byId("versus-date").addEventListener("change", ({ target: { value } }) => {
    if (value) choose({ versus: new Date(new Date(value).getTime() + 999).toISOString() });
  });
  byId("indicators").addEventListener("change", ({ target }) => (keep({ indicator: target.value }), loadIndicator()));
  byId("latest").addEventListener("click", () => choose({ at: null }));
  for (const part of [byId("trends"), byId("indicator"), byId("waterfall")]) {
    part.addEventListener("zoom", ({ detail }) => setPeriod(chosen("days"), detail));
    part.addEventListener("pick", ({ detail }) => {
      // The channel and the indicator stay, though the finding that chose them may not be there.
      const kept = part.id === "trends" ? {} : { channel: shown?.channel, indicator: byId("indicators").value };
      choose({ at: new Date(detail).toISOString(), ...kept });
      byId("signal").scrollIntoView({ behavior: "smooth" });
    });
  }
  document.addEventListener("spectra", ({ detail }) => keep({ spectra: detail }));
  document.addEventListener("refreshed", follow);
  document.addEventListener("change", ({ target }) => {
    if (target.id !== "by") return;
    keep({ by: target.value });
    live.refresh();
  });
  follow();
})();
