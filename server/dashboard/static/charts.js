// Charts, drawn by Chart.js in the theme's colours.
import { h } from "./dom.js";
import { figure, figureBeside, times } from "./format.js";

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** `set` takes labels and series of {label, data, tone}. The chart lives until `signal` aborts. */
export function barChart(title, signal, { isHorizontal = false, hasLegend = false } = {}) {
  const canvas = h("canvas", { role: "img" });
  const element = h("div.chart", {}, canvas);
  const names = {
    stacked: true,
    grid: { display: false, drawBorder: false },
    ticks: isHorizontal
      ? { color: colour("text"), autoSkip: false }
      : { color: colour("muted"), maxRotation: 0, autoSkipPadding: 32 },
  };
  const values = {
    stacked: true,
    grid: { color: colour("line"), drawBorder: false, tickLength: 0 },
    ticks: { color: colour("muted"), precision: 0, maxTicksLimit: 6, padding: 8 },
  };
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = new Chart(canvas, {
    type: "bar",
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: isHorizontal ? "y" : "x",
      interaction: { mode: "index", intersect: false, axis: isHorizontal ? "y" : "x" },
      scales: isHorizontal ? { x: values, y: names } : { x: names, y: values },
      plugins: { legend: { display: hasLegend, align: "end", labels: { boxWidth: 10, boxHeight: 10 } } },
    },
  });

  function paint() {
    chart.options.plugins.legend.labels.color = colour("muted")();
    for (const series of chart.data.datasets) series.backgroundColor = colour(series.tone)();
    chart.update();
  }

  function set(labels, series) {
    chart.data.labels = labels;
    chart.data.datasets = series.map((each, index) =>
      Object.assign(chart.data.datasets[index] ?? { borderRadius: 3, maxBarThickness: 18 }, each));
    const spoken = series.map(({ label, data }) =>
      `${label}: ${labels.flatMap((name, index) => (data[index] ? `${name} ${data[index]}` : [])).join(", ") || "none"}`);
    canvas.ariaLabel = `${title}. ${spoken.join(". ")}`;
    if (isHorizontal) element.style.height = `${Math.min(60 + 36 * labels.length, Math.max(340, 22 * labels.length))}px`;
    paint();
  }

  addEventListener("themechange", paint, { signal });
  signal.addEventListener("abort", () => chart.destroy());
  return { element, set };
}

/** Speed against drift, which spans powers of ten. A drift far below the budget is at the left edge. */
export function frontierChart(candidates, { budget, measure }, onPick, signal) {
  const drifts = [budget, ...candidates.map(({ drift }) => drift)].filter(Boolean);
  const least = Math.max(Math.min(1, ...drifts) / 2, budget / 1e3);
  const min = 10 ** Math.floor(Math.log10(least));
  const max = 10 ** Math.ceil(Math.log10(1.5 * Math.max(min, ...drifts)));
  const top = Math.ceil(2.2 * Math.max(...candidates.map(({ speedup }) => speedup))) / 2;
  let marked = null;
  const series = (label, tone, pointStyle, isIn) => ({
    label, tone, pointStyle, clip: false, pointHitRadius: 6, pointHoverRadius: 9,
    pointRadius: ({ raw }) => (raw?.candidate === marked ? 9 : 5),
    data: candidates.filter(isIn).map((candidate) => ({ x: Math.max(candidate.drift, min), y: candidate.speedup, candidate })),
  });
  const datasets = [
    series("Chosen", "good", "rectRot", ({ chosen }) => chosen),
    series("Fits", "accent", "circle", ({ chosen, fits }) => fits && !chosen),
    series("Does not fit", "edge", "triangle", ({ fits }) => !fits),
    {
      label: "Budget", tone: "bad", pointStyle: "line", showLine: true, borderDash: [5, 4], borderWidth: 1.5, pointRadius: 0, pointHitRadius: 0,
      data: [0, top].map((y) => ({ x: Math.max(budget, min), y })),
    },
  ].filter(({ data }) => data.length);
  const axis = (text, callback) => ({
    title: { display: true, text, color: colour("muted")() },
    grid: { color: colour("line"), drawBorder: false, tickLength: 0 },
    ticks: { color: colour("muted"), padding: 8, maxRotation: 0, includeBounds: false, callback },
  });
  const decades = Array.from({ length: Math.round(Math.log10(max / min)) + 1 }, (_, power) => ({ value: min * 10 ** power }));
  const spoken = candidates.map(({ summary, speedup, drift }) => `${summary}: ${times(speedup)} at ${figureBeside(drift, budget)}`);
  const canvas = h("canvas", { role: "img", "aria-label": `Speed against drift, with a budget of ${budget}. ${spoken.join(". ")}` });
  const element = h("div.chart.tall", {}, canvas);
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = new Chart(canvas, {
    type: "scatter",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: true },
      onClick: (_, [hit]) => {
        const candidate = hit && datasets[hit.datasetIndex].data[hit.index].candidate;
        if (candidate) onPick(candidate);
      },
      scales: {
        x: {
          type: "logarithmic", min, max, afterBuildTicks: (scale) => (scale.ticks = [...decades]),
          ...axis(`Drift (${measure})`, (value, index) => `${index ? "" : "≤ "}${figure(value).replace(".0e", "e")}`),
        },
        y: { min: 0, max: top, ...axis("Speed-up", (value) => `${+value.toFixed(2)}×`) },
      },
      plugins: {
        legend: { align: "end", onClick: null, labels: { usePointStyle: true, boxWidth: 8, boxHeight: 8 } },
        tooltip: { callbacks: { title: () => "", label: ({ raw }) => spoken[candidates.indexOf(raw.candidate)] ?? "Budget" } },
      },
    },
  });

  function paint() {
    const { plugins, scales } = chart.options;
    plugins.legend.labels.color = scales.x.title.color = scales.y.title.color = colour("muted")();
    for (const each of datasets) each.backgroundColor = each.borderColor = colour(each.tone)();
    chart.update();
  }

  function mark(candidate) {
    marked = candidate;
    paint();
  }

  addEventListener("themechange", paint, { signal });
  signal.addEventListener("abort", () => chart.destroy());
  return { element, mark };
}
