// Bar charts, drawn by Chart.js in the theme's colours.
import { h } from "./dom.js";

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
      : { color: colour("muted"), maxRotation: 0, maxTicksLimit: 5, autoSkipPadding: 16 },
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
