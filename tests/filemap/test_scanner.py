import os
import shutil
import sys
from pathlib import Path

import pytest

from rlm_core import limits
from rlm_core.scanner import workers
from rlm_core.scanner.extract import scan_each, scan_text
from rlm_core.text import to_json

SOURCES = {"a.py": "def a(): ...", "a.js": "class A {}", "a.go": "func A() {}", "a.sql": "create table a;"}


@pytest.mark.timeout(30)
@pytest.mark.parametrize("path", [*SOURCES, "a.md", "a.yaml"])
def test_no_line_makes_a_pattern_backtrack_for_long(path):
    pieces = ["a ", "a<", "(", " ", "a::", "/*", "impl<", "#", "[a](", "const a = ("]
    text = "\n".join(piece * 2000 for piece in pieces) + "\n" * 2000

    assert scan_text(path, text)["description"]


@pytest.mark.parametrize(
    ("path", "text", "description"),
    [
        (
            "a.py",
            '#!/usr/bin/env python\n# Copyright 2020\n"""Sends mail. More."""\n'
            "def _a(): ...\ndef send(): ...",
            "Sends mail. Defines send and _a.",
        ),
        ("a.py", 'import os\nclass Mailer:\n    """Sends the mail."""\n', "Sends the mail. Defines Mailer."),
        (
            "a.go",
            "// Use is governed by a license.\n\npackage a\n\nimport x\n\n"
            "// Send posts mail.\nfunc Send() {}",
            "Send posts mail. Defines Send.",
        ),
        (
            "a.rb",
            "x = 1\n# Posts the mail.\ndef post\nend\ndef f; end",
            "Defines post (posts the mail) and f.",
        ),
        (
            "logging.py",
            'def has_handler():\n    """Checks."""\n    pass\n    pass\ndef create_logger(app):\n'
            '    """Get the :class:`~flask.Flask` app\'s\n'
            '    :meth:`own logger <logging.getLogger>`. More."""',
            "Defines create_logger (get the Flask app's own logger) and has_handler.",
        ),
        (
            "Cart.java",
            "import a;\n/**\n * Holds {@link Item}s. More.\n */\n@Entity\nclass Cart {}\nclass Item {}",
            "Holds Items. Defines Cart and Item.",
        ),
        ("a.py", f'"""{"Sends mail " * 8}to all, {"and so on " * 9}"""', f"{'Sends mail ' * 8}to all."),
        ("a.rs", "/*!\nWalks a folder\nin parallel.\n*/\n", "Walks a folder in parallel."),
        (
            "a.md",
            "# Setup\n\n[![ci](x)](y)\n\nInstall [the tool](url) first. Then.",
            "Setup. Install the tool first.",
        ),
        ("a.toml", "[project]\nname = 1\n", "Sets project and name."),
        ("pkg/__init__.py", "", "Empty __init__.py in pkg."),
    ],
)
def test_a_description_is_in_the_authors_words(path, text, description):
    assert scan_text(path, text)["description"] == description


@pytest.mark.parametrize(
    ("path", "component_type", "feature_area"),
    [
        ("src/components/checkout/PayButton.tsx", "ui-component", "checkout"),
        ("src/hooks/useCart.ts", "hook", "cart"),
        ("src/main/java/com/example/shop/billing/InvoiceService.java", "service", "billing"),
        ("src/test/java/com/example/shop/billing/InvoiceTest.java", "test", "billing"),
        ("app/controllers/orders_controller.rb", "api-endpoint", "orders"),
        ("render/json_test.go", "test", "render"),
        ("docs/deploy/aws.md", "documentation", "deploy"),
        ("latest.py", "module", "latest"),
        ("Dockerfile", "build", "general"),
    ],
)
def test_type_and_area_come_from_the_path(path, component_type, feature_area):
    scanned = scan_text(path, "")

    assert (scanned["component_type"], scanned["feature_area"]) == (component_type, feature_area)


@pytest.mark.parametrize("can_start", [True, False])
def test_workers_give_the_same_scans_in_order_or_are_done_without(new_tree, monkeypatch, can_start):
    tree = new_tree("tree", SOURCES | {"blob": b"\0\1\0\0"})
    files = [(file.name, str(file)) for file in tree.root.iterdir()]
    expected = list(scan_each(files, ()))
    # The current folder is a repository, and no module of it may be imported.
    Path("pickle.py").write_text("raise SystemExit")
    monkeypatch.setattr(workers, "_FILES_WORTH_A_WORKER", 1)
    monkeypatch.setattr(workers, "_CHUNK_FILES", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    if can_start:
        monkeypatch.delattr(workers, "scan_each")
    else:
        monkeypatch.setattr(sys, "executable", shutil.which("false"))

    assert to_json(list(workers.scan_files(files, ()))) == to_json(expected)


def test_words_are_sorted_and_those_of_one_file_fit_a_request():
    assert list(scan_text("a.txt", "these words tell a story")["words"]) == [
        "a",
        "story",
        "tell",
        "these",
        "words",
    ]
    text = "common common\n" + "".join(f"{'я' * 70}{number}\n" for number in range(28_000))

    scanned = scan_text("a.txt", text)

    assert scanned["words"]["common"] == 2
    assert len(to_json(scanned).encode()) < limits.REQUEST_BYTES / 2


def test_redaction_hides_no_symbol_but_one_that_is_a_secret():
    key = "AKIA" + "QWERTYUIOP123456"
    text = f"class A:\n    def b(self):\n        f(password='x1y2z3')\n{key} = 1\ndef c(): ...\n"

    assert [symbol.name for symbol in scan_text("a.py", text)["symbols"]] == ["A", "A.b", "c"]
