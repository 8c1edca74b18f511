import { call } from "../api.js";
import { h } from "../dom.js";
import { choice, filterBar, pageArguments, pager, searchBox } from "../filters.js";
import { icon } from "../icons.js";
import { taskTree } from "../parts/summary-card.js";
import { newTask } from "../parts/task-actions.js";
import { can } from "../session.js";
import { button, empty } from "../widgets.js";

const STATUSES = [
  ["", "Unfinished"],
  ["done", "Done"],
  ["any", "All"],
];

export const tasksPage = {
  title: () => "Tasks",
  watches: ["memories", "digests"],
  load: ({ project, params }) =>
    call("list_tasks", {
      project_id: project,
      query: params.q?.trim(),
      status: params.status,
      ...pageArguments(params),
    }),
  render: (list, { project, params }) => [
    filterBar(
      searchBox(params, "Search tasks"),
      choice(params, "status", "Status", STATUSES),
      can("writer") && button([icon("add"), "New task"], () => newTask(project), ".primary"),
    ),
    h("h2.unseen", "Tasks"),
    h(".tasks", taskTree(project, list)),
    list.total ? pager(params, list.total) : nothing(params),
  ],
};

function nothing({ q, status }) {
  if (q || status) return empty("search", "No task matches", "Try other words, or another status.");
  return empty(
    "done",
    "No unfinished tasks",
    "Agents save where a task stands when they pause, so that anyone can resume it.",
  );
}
