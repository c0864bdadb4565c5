"use strict";
// The state that all parts share, and the helpers that they draw with.

const data = JSON.parse(document.getElementById("data").textContent);
const { names, slider } = data;

// `stop` is the slider's position, and `scope` the chosen class, or null for all.
const state = { stop: slider ? slider.start : 0, scope: null };
const views = [];

function change(values) {
  Object.assign(state, values);
  for (const draw of views) draw();
}

function view(draw) {
  views.push(draw);
  draw();
}

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  // A string becomes a text node, and never markup.
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const defined = (value) => value !== null && !Number.isNaN(value);

function rate(value) {
  if (!defined(value)) return "-";
  // Only odd sixteenths lie halfway. They go to the even digit, as the library prints them.
  return ((value * 16) % 2 === 1 ? Math.round(value * 500) / 500 : value).toFixed(3);
}

const whole = new Intl.NumberFormat("en-US");
const weighed = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
const count = (value) => (Number.isInteger(value) ? whole : weighed).format(value);

// Precision, recall, F1, TP, FP and FN of a class, or of all that the slider covers.
function pointAt(stop, index) {
  if (index === null) return slider.points[stop];
  const [tp, fp, truths] = [slider.tp[index][stop], slider.fp[index][stop], data.columns.Truths[index]];
  return [tp / (tp + fp), tp / truths, (2 * tp) / (truths + (tp + fp)), tp, fp, Math.max(truths - tp, 0)];
}

// With one class, or a positive one, there is nothing to choose between.
const choosable = names.length > 1 && (slider ? slider.scope === "all classes" : names.length > 2);
