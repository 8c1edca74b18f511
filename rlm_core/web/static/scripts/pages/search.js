import { call } from "../api.js";
import { h } from "../dom.js";
import { filterBar, searchBox } from "../filters.js";
import { meaningNotice } from "../parts/meaning.js";
import { memoryRow, rows } from "../parts/memory-row.js";
import { empty, heading, notice } from "../widgets.js";

const HITS = 30;

export const searchPage = {
  title: () => "Search",
  async load({ params: { q } }) {
    if (!q?.trim()) return {};
    const [found, { embeddings }] = await Promise.all([
      call("search_memory_light", { query: q, scope: "global", limit: HITS }),
      call("describe_server", { embeddings: true }),
    ]);
    return { ...found, embeddings };
  },
  render: ({ results, skipped_projects: skipped, embeddings }, { params }) => [
    heading("Search", "The best matches from every project, as an agent would get them."),
    filterBar(searchBox(params, "Search all memories")),
    skipped && notice("warn", `These projects weren't searched in time: ${skipped.join(", ")}.`),
    meaningNotice(embeddings),
    hits(results),
  ],
};

function hits(results) {
  if (!results)
    return empty(
      "search",
      "What does the team already know?",
      "Use plain words, a name from the code, or an error message.",
    );
  if (!results.length)
    return empty(
      "search",
      "No memory matches",
      "Try other words. Archived memories are on each project's Memories tab.",
    );
  return [h("h2.unseen", "Results"), rows(results.map((hit) => memoryRow(null, hit)))];
}
