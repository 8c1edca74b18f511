import re
from contextlib import closing

import pytest

from rlm_core.errors import LimitExceeded
from rlm_core.kernels.factory import open_launcher
from rlm_core.kernels.port import Source
from rlm_core.limits import MIB
from rlm_core.settings import Settings
from tests.support.kernels import Echo, run, source_of

SOURCE = source_of("text")
# What the dialect says is missing, and code that needs it.
MISSING = {
    "`yield`": "def f(): yield 1",
    "`del`": "x = {1: 2}\ndel x[1]",
    "`globals()`": "globals()",
    "`dir()`": "dir()",
    "`callable()`": "callable(len)",
    "`sys.exit`": "import sys\nsys.exit",
    "`sys.stdout.write`": "import sys\nsys.stdout.write('')",
    "`str.maketrans`": "str.maketrans('a', 'b')",
    "`@property`": "class A:\n    @property\n    def a(self): pass",
    "`@staticmethod`": "class A:\n    @staticmethod\n    def a(): pass",
    "subclasses of built-in types": "class A(dict): pass",
    "or exceptions": "class A(Exception): pass",
    "`re.VERBOSE`": "import re\nre.VERBOSE",
    "`re.sub`": "import re\nre.sub('a', lambda match: 'b', 'a')",
    "`pos`": "import re\nre.compile('a').search('aa', 1)",
    "`map`": "list(map(rlm, ['q']))",
    "`filter`": "list(filter(rlm, ['q']))",
    "`key=`": "sorted(['q'], key=rlm)",
}


@pytest.fixture
def launcher():
    return open_launcher(Settings())


@pytest.fixture
def kernel(launcher):
    with closing(launcher.start(SOURCE)) as kernel:
        yield kernel


def test_the_dialect_is_true_of_the_installed_version(launcher, kernel):
    lists = re.search(r"Modules: (.*)\. There is no (.*)\.", launcher.dialect).groups()
    present, absent = (re.split(", | or ", names) for names in lists)
    assert [name for name in present + absent if run(kernel, f"import {name}").error] == absent
    assert [said for said in MISSING if said not in launcher.dialect] == []
    assert [said for said, code in MISSING.items() if not run(kernel, code).error] == []
    assert run(kernel, "bool(re.match('(?x) a b', 'ab')), (n for n in [1])").output == "(True, [1])\n"


def test_thousands_of_calls_in_a_row_are_served(kernel):
    assert run(kernel, "len([rlm('q') for _ in range(2500)])").output == "2500\n"


def test_the_state_leaves_the_prompt_out(launcher):
    source = source_of("a" * MIB)
    kernel = launcher.start(source)
    run(kernel, "y = len(PROMPT)\nFINAL(PROMPT)")
    state = kernel.suspend()
    assert len(state) < MIB / 10
    with closing(open_launcher(Settings()).resume(state, source)) as kernel:
        assert run(kernel, "y == len(PROMPT)").output == "True\n"


def test_a_damaged_state_is_not_loaded(launcher, kernel):
    assert launcher.resume(kernel.suspend()[:-1], SOURCE) is None


def test_variables_too_large_to_dump_stay_in_the_process(kernel):
    run(kernel, "big = 'a' * (257 * 2**20)")
    assert kernel.suspend() is None
    assert run(kernel, "len(big) // 2**20, PROMPT").output == "(257, 'text')\n"


def test_a_loss_is_reported_once_across_a_suspension(launcher, kernel):
    assert run(kernel, "while True: pass", seconds=0.01).state_lost
    with closing(launcher.resume(kernel.suspend(), SOURCE)) as kernel:
        assert not run(kernel, "pass").state_lost
        with pytest.raises(ZeroDivisionError):
            run(kernel, "rlm('q')", Echo(lambda call: 1 / 0))
        assert launcher.resume(kernel.suspend(), SOURCE) is None


def test_a_forged_message_ends_the_interpreter(kernel):
    cell = run(kernel, "_rlm_host('ask', [1, 2])")
    assert ("no sense" in cell.error, cell.state_lost) == (True, True)


def test_a_context_too_large_names_kernels_that_fit(launcher):
    with pytest.raises(LimitExceeded, match=r"monty kernel.*RLM_SANDBOX to local, docker or modal\.$"):
        launcher.start(Source(500 * MIB, None))
