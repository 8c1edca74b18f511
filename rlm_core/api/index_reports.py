"""What a scan or a check of the file map reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from rlm_core.filemap.languages import extension_of
from rlm_core.text import Json

_LABELS_SHOWN = 40
_PATHS_SHOWN = 50


def commonest(counts: Mapping[str, int]) -> dict[str, int]:
    """Short enough to read, and with the same total."""
    ranked = Counter(counts).most_common()
    rest = sum(count for _, count in ranked[_LABELS_SHOWN:])
    return dict(ranked[:_LABELS_SHOWN]) | ({"(others)": rest} if rest else {})


def index_report(name: str, directory: str, labels: Mapping[str, tuple[str, str]], notes: list[str]) -> Json:
    extensions = Counter(f".{ending}" if ending else "(none)" for ending in map(extension_of, labels))
    return {
        "success": True,
        "message": " ".join(notes),
        "project_name": name,
        "directory": directory,
        "files_indexed": len(labels),
        "files_by_extension": commonest(extensions),
        "files_by_component_type": commonest(Counter(kind for kind, _ in labels.values())),
        "files_by_feature_area": commonest(Counter(area for _, area in labels.values())),
        "sample_files": sample(sorted(labels), 5),
        "_verification_required": True,
        "_next_step": "rlm_verify_index reports gaps; rlm_query finds files.",
        "_verification_prompt": "Are the features that you expect among the areas?",
    }


def files(count: int) -> str:
    return f"{count:,} file{'' if count == 1 else 's'}"


def sample(paths: Sequence[str], count: int) -> list[str]:
    return list(islice(paths, 0, None, max(len(paths) // count, 1)))[:count]


def nothing_matched(directory: str, patterns: Sequence[str], skipped: Mapping[str, int]) -> Json:
    return {
        "success": False,
        "message": "No files to index were found, so nothing was changed.",
        "directory": directory,
        "patterns": list(patterns) or ["**/*"],
        "skipped": skipped,
        "hint": "Check the folder, the patterns and .gitignore.",
    }


def with_disk_gaps(
    report: Json, folder: str, missing: list[str], unmapped: list[str], changed: list[str]
) -> Json:
    found = {"missing_on_disk": missing, "not_indexed": unmapped, "changed_on_disk": changed}
    said = ("in the map but not on disk", "on disk but not in the map", "changed since the last scan")
    gaps = [
        f"{files(len(paths))} {what}. Run rlm_index_codebase."
        for paths, what in zip(found.values(), said, strict=True)
        if paths
    ]
    shown = {name: paths[:_PATHS_SHOWN] for name, paths in found.items() if paths}
    return report | shown | {"compared_with": folder, "potential_gaps": [*gaps, *report["potential_gaps"]]}
