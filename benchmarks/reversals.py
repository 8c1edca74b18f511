"""Whether the reply to a write shows the note that it reverses. Part of the benchmark of stale marks."""

from collections import Counter

from benchmarks.support import call


async def count_reversals(client, project, team, ids):
    """`ids` maps each of the team's notes to its memory. Each probe is purged, so that it sways no other."""
    counts = Counter()
    for probe in [*team["reversals"], *team["unrelated"]]:
        text = {name: probe[name] for name in ("title", "summary", "files") if name in probe}
        reply = await call(client, "remember_decision", **project, **text)
        shown = [note["id"] for note in reply.get("similar", [])]
        if "of" in probe:
            counts.update({"reversals": 1, "reversals shown their note": ids[probe["of"]] in shown})
        else:
            counts.update({"unrelated notes": 1, "unrelated notes shown anything": bool(shown)})
        await call(client, "forget_memory", id=reply["memory_id"], purge=True)
    return counts
