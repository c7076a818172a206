// Asks the worker for its figures every second, and shows them.
import { CalibrationChart, LifeChart } from "./charts.js";
import { precise, rough, whole } from "./scales.js";

const SOURCES = { demo: "Demo: a synthetic click stream", kafka: "Kafka topic", files: "Files" };
const NOTHING_YET = "Nothing measured yet";
const RATE_POLLS = 6;

const objective = new LifeChart("objective-chart", [
  { key: "objective", name: "objective", ink: "first" },
  { key: "best_objective", name: "best so far", ink: "second" },
], { format: precise });
const loss = new LifeChart("loss-chart", [
  { key: "frozen_log_loss", name: "served", ink: "first" },
  { key: "log_loss", name: "live", ink: "second" },
  { key: "base_rate_log_loss", name: "base rate's loss", ink: "reference" },
], { format: precise });
const rate = new LifeChart("rate-chart", [{ key: "rate", name: "", ink: "first" }], { format: rough, counts: true });
const lag = new LifeChart("lag-chart", [{ key: "lag", name: "", ink: "first" }], { format: rough, counts: true });
const calibration = new CalibrationChart("calibration-chart");

let polls = []; // the last few answers of one process, oldest first

function write(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text; // a rewrite would drop the selection
  element.hidden = !text;
}

function showStatus(tone, text) {
  write("status", text);
  document.getElementById("status").dataset.tone = tone;
}

function span(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${whole(Math.max(0, seconds) / size)} ${unit}`;
}

function currentRate(data) {
  if (polls.length < 2) return null;
  return (data.examples_this_run - polls[0].examples_this_run) / (data.time - polls[0].time);
}

function lagNote({ source, lag_seconds, model }) {
  if (model?.lag == null) return source === "kafka" ? "lag unknown" : "last few seconds";
  if (!model.lag) return "caught up";
  return `${rough(model.lag)} records${lag_seconds >= 1 ? `, ${span(lag_seconds)}` : ""} behind`;
}

function passedNote({ rejected, skipped }) {
  const counts = Object.entries(rejected).sort((one, other) => other[1] - one[1]);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const reasons = counts.map(([reason, count]) => `${reason} ${whole(count)}`).join(", ");
  return `Since this start: ${whole(total)} rejected${reasons && ` (${reasons})`}, ${whole(skipped)} skipped.`;
}

function showFigures(data) {
  const model = data.model ?? {};
  write("source", [SOURCES[data.source] ?? data.source, data.topic].filter(Boolean).join(" "));
  write("optimizer", model.optimizer ?? "");
  write("examples", (model.examples < 1e9 ? whole : precise)(model.examples));
  write("examples-note", `${rough(data.examples_this_run)} since this start`);
  write("passed", passedNote(data));
  write("rate", rough(currentRate(data)));
  write("rate-note", lagNote(data));
  write("loss", precise(model.frozen_log_loss));
  write("loss-note", `the base rate's is ${precise(model.frozen_base_rate_log_loss)}`);
  write("auc", model.roc_auc?.toFixed(3) ?? "–");
  write("calibration", rough(model.calibration));
  write("features", whole(model.features));
  write("features-note", data.checkpoint_time ? `checkpoint ${span(data.time - data.checkpoint_time)} old` : "no checkpoint");
}

function showCharts() {
  if (!polls.length) return;
  const { model, points, marks, source } = polls.at(-1);
  const now = { ...model, rate: currentRate(polls.at(-1)) };
  const life = model?.examples ? [...points.filter((point) => point.examples < model.examples), now] : points;
  const axis = document.querySelector("#axis :checked").value;
  document.getElementById("lag-chart").hidden = source !== "kafka";
  objective.draw(life, marks, axis, NOTHING_YET);
  loss.draw(life, marks, axis, NOTHING_YET);
  rate.draw(life, marks, "linear", NOTHING_YET);
  lag.draw(life, marks, "linear", NOTHING_YET);
  calibration.draw(model?.calibration_curve ?? [], NOTHING_YET);
}

async function poll() {
  const data = await fetch("page/data.json", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(poll, 1000);
  if (!data) return showStatus("bad", "The worker does not answer. These are its last figures.");
  polls = [...polls.filter(({ started }) => started === data.started), data].slice(-RATE_POLLS);
  const idle = data.tone === "good" && polls.length === RATE_POLLS && currentRate(data) === 0;
  showStatus(data.tone, data.tone === "good" ? `${idle ? "No new examples" : "Learning"}. ${data.status}` : data.status);
  showFigures(data);
  showCharts();
}

document.getElementById("axis").onchange = window.onresize = showCharts;
poll();
