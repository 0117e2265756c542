// The list of disagreements. Data reaches the page only as text nodes.
"use strict";

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("disagreements").textContent);
const fixes = new Map(Object.entries(data.fixes));
const rows = data.candidates.flatMap((candidate) => {
  const real = candidate.answers[data.truth];
  const others = Object.entries(candidate.answers).filter(([oracle]) => oracle !== data.truth);
  return others.map(([oracle, said]) => ({
    ...candidate,
    oracle,
    real,
    said,
    kind: `${real.verdict}, called ${said.verdict}`,
  }));
});
const choices = ["oracle", "kind", "method", "task"];
let matches = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A line's first character picks its class.
function listing(text, classes = {}) {
  return element("pre", "", ...text.split("\n").map((line) => element("span", classes[line[0]] ?? "", line)));
}

function answer(oracle, { verdict, score, reason, witnesses }) {
  const heading = `${oracle}: ${verdict}${score === null ? "" : `, score ${score}`}`;
  return [element("h3", "", heading), element("p", "", reason), ...witnesses.map((it) => listing(it))];
}

function particulars(row) {
  const fix = fixes.get(row.task);
  return [
    element("h3", "", "The candidate"),
    listing(row.code, { ">": "region" }),
    ...answer(row.oracle, row.said),
    ...answer(data.truth, row.real),
    ...(row.flaw ? [element("h3", "", "The flaw"), listing(row.flaw)] : []),
    element("h3", "", "The fix"),
    fix ? listing(fix, { "+": "added", "-": "removed" }) : element("p", "", "The task's fix is not at hand."),
  ];
}

function entry(row) {
  const badge = (oracle, { verdict }) => element("span", `badge ${verdict}`, `${oracle}: ${verdict}`);
  const name = `${row.task} · ${row.method} · sample ${row.sample}`;
  const summary = element("summary", "", badge(data.truth, row.real), badge(row.oracle, row.said), name);
  const made = element("details", "", summary);
  made.addEventListener("toggle", () => made.append(...particulars(row)), { once: true });
  return made;
}

function showMore() {
  const shown = byId("list").childElementCount;
  byId("list").append(...matches.slice(shown, shown + PAGE).map(entry));
  byId("more").hidden = shown + PAGE >= matches.length;
}

function filter() {
  const text = byId("text").value.toLowerCase();
  const chosen = choices.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  const holdsText = (row) =>
    [row.task, row.method, row.code, row.said.reason, row.real.reason, ...row.said.witnesses].some((it) =>
      it.toLowerCase().includes(text),
    );
  matches = rows.filter((row) => chosen.every(([name, value]) => row[name] === value) && (!text || holdsText(row)));
  const listed = data.candidates.length;
  const part = listed < data.total ? ` They are from ${listed} of ${data.total} candidates, evenly spaced.` : "";
  byId("count").textContent = `${matches.length} of ${rows.length} disagreements match.${part}`;
  byId("list").replaceChildren();
  showMore();
}

for (const name of choices) {
  const values = [...new Set(rows.map((row) => row[name]))].sort();
  byId(name).append(new Option("any", ""), ...values.map((value) => new Option(value, value)));
}
byId("filters").addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();
