// A summary with its digest, and tasks as a tree of these.
import { memoryAddress, projectAddress } from "../address.js";
import { h } from "../dom.js";
import { count, inline, lines, prose, time } from "../format.js";
import { can } from "../session.js";
import { badge, button, meta } from "../widgets.js";
import { editMemory } from "./memory-editor.js";
import { branchBadge } from "./memory-row.js";
import { moveTask, newTask, statusButtons } from "./task-actions.js";

const CITATION = / \[([\w-]+(?:, [\w-]+)*)\]$/m;

export const tree = (items) => items && h("ul.tree", items);

export function summaryText(project, { summary, behind }, ...facts) {
  return [
    h("h3", { dir: "auto" }, h("a", { href: memoryAddress(project, summary.id) }, inline(summary.title))),
    summary.status !== "done" && prose(summary.summary),
    meta(summary.updated_by, time(summary.updated_at), facts, behind && h("span.caution", behind)),
  ];
}

/** A task whose parent isn't among them stands at the top, and names that parent. */
export function taskTree(project, { tasks, parent_titles: titles, branches }) {
  const ids = new Set(tasks.map(({ summary }) => summary.id));
  const byParent = Map.groupBy(tasks, ({ summary: { parent_task_id: id } }) => (ids.has(id) ? id : null));
  const below = (parent) => tree(byParent.get(parent)?.map((task) => node(task, parent)));
  const node = (task, shownUnder) =>
    h(
      "li",
      { key: task.summary.id },
      taskCard(project, task, !shownUnder && titles[task.summary.parent_task_id], branches[task.summary.id]),
      below(task.summary.id),
    );
  return below(null);
}

function taskCard(project, task, parentTitle, branch) {
  const { summary, digest } = task;
  const parent =
    parentTitle &&
    h("span", "Part of ", h("a", { href: memoryAddress(project, summary.parent_task_id) }, parentTitle));
  const memories = h(
    "a",
    { href: projectAddress(project, "memories", { task: summary.id }) },
    "Its memories",
  );
  const actions = can("writer") && [
    statusButtons(summary, ".small"),
    button("Edit", () => editMemory(summary.id), ".quiet.small"),
    button("Subtask", () => newTask(project, summary), ".quiet.small", { "aria-label": "Add a subtask" }),
    button("Move", () => moveTask(project, summary), ".quiet.small"),
  ];
  return h(
    "article.card.summary",
    h("header", h("span.eyebrow", "Task"), badge(summary.status), branchBadge(branch)),
    summaryText(project, task, parent, memories),
    h(".actions", actions),
    digest && digestOf(project, digest),
  );
}

export function digestOf(project, { text, sources, ai_powered: byModel, updated_at: at }) {
  const cited = sources.toSorted((a, b) => text.indexOf(a) - text.indexOf(b));
  const source = (id) => {
    const place = cited.indexOf(id) + 1;
    return place
      ? h("a.source", { href: memoryAddress(project, id), "aria-label": `Source ${place}` }, place)
      : ` [${id}]`;
  };
  const line = (written) => {
    const [words, ids] = written.split(CITATION);
    return h(
      words.startsWith("- ") ? "p.point" : "p.hint",
      { dir: "auto" },
      inline(words.replace(/^- /, "")),
      ids?.split(", ").map(source),
    );
  };
  return h(
    "details.digest",
    h("summary", `Digest of ${count(sources.length, "memory", "memories")}`),
    h(".points", lines(text).map(line)),
    meta(byModel ? "Written by a model" : "Excerpts, without a model", time(at)),
  );
}
