import runpy
from pathlib import Path

from tests.support.model_server import code, steps

EXAMPLE = Path(__file__).parents[2] / "examples" / "deep_query.py"


def test_the_example_runs_without_a_model(capsys):
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Errors: 19", "deploy 4.2.0", "Set RLM_MODEL"))


def test_the_example_runs_with_one(model, capsys):
    model.script = steps(code("at = PROMPT.find('deploy')\ncite(at, at + 12)\nFINAL = 'The pool shrank.'"))
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Cause (done): The pool shrank.", ": deploy 4.2.0"))
