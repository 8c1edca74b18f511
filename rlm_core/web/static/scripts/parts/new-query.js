import { address } from "../address.js";
import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { field, select, textarea } from "../fields.js";
import { bytes, moment } from "../format.js";
import { can, session } from "../session.js";

export const mayAsk = () => can("writer") && Boolean(session.server.model);

export async function newQuery(about) {
  const [{ projects }, { contexts }] = await Promise.all([call("rlm_list_projects"), call("list_contexts")]);
  const subjects = [
    ...(about ? [about] : contexts).map((context) => [`handle ${context.handle}`, describe(context)]),
    ...(about ? [] : projects).map(({ project_id, name }) => [
      `project_name ${project_id}`,
      `Project: ${name}`,
    ]),
  ];
  const body = [
    field("Question", textarea("question", "", { required: true, dir: "auto" })),
    field(
      "About",
      select("subject", subjects, "", { required: true }),
      !about && "For a project, that is its memories and file map. Upload a new text under Contexts.",
    ),
  ];
  function submit({ question, subject }) {
    const [argument, value] = subject.split(" ");
    return call("rlm_deep_query", { question, [argument]: value, wait_seconds: 0 });
  }
  const job = await openDialog({ title: "New deep query", body, verb: "Ask", submit, wide: true });
  if (job) location.hash = address(["queries", job.job_id]);
}

// Names repeat, as with each day's build.log.
function describe({ name, handle, size_bytes: size, owner, created_at: at }) {
  return `${name ?? "Unnamed"} (${bytes(size)}, ${owner}, ${moment(at)}, ${handle.slice(0, 10)}…)`;
}
