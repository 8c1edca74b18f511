import os
import shutil
import sys
from pathlib import Path

import pytest

from rlm_core import limits
from rlm_core.scanner import workers
from rlm_core.scanner.extract import scan_file, scan_text
from rlm_core.text import to_json

SOURCES = {
    "a.py": (
        "MAX_TRIES = 3\nclass Cart(Base):\n"
        "    async def add(self):\n        def inner(): ...\ndef total(): ...",
        "MAX_TRIES:1 Cart:2 Cart.add:3 total:5",
    ),
    "a.js": (
        "export default class Cart {\n  async add(item) {\n    if (item) {\n    }\n  }\n}\n"
        "const total = async (a, b) => a;\nfunction* each() {}\n"
        "Cart.prototype.size = function () {}\nrun(x);",
        "Cart:1 Cart.add:2 total:7 each:8 size:9",
    ),
    "a.ts": (
        "export interface Item {}\nexport type Id = string;\nclass Cart {\n"
        "  private add<T>(item: T): Promise<void> {\n  }\n}\nexport const useCart = () => {}\nenum Size {}\n"
        "export namespace Shop {\n  abstract class Till {\n    protected abstract ring(): void;\n  }\n}",
        "Item:1 Id:2 Cart:3 Cart.add:4 useCart:7 Size:8 Shop:9 Till:10 Till.ring:11",
    ),
    "a.go": (
        "type Cart struct {}\nfunc (c *Cart) Add(i Item) {\n\tvar n int\n}\nfunc Total[T any]() {}\n"
        "const (\n\t_ = iota\n\tSmall\n\tLarge Size = 9\n)\ntype Item struct {\n\tName string\n}\n"
        'import (\n\tweb "net/http"\n)\nvar (\n\terrFull = New()\n)',
        "Cart:1 Cart.Add:2 Total:5 Small:8 Large:9 Item:11 errFull:18",
    ),
    "a.rs": (
        "pub(crate) struct Cart;\nimpl<T> fmt::Display for Cart<T> {\n    pub async fn add(&self) {}\n}\n"
        "const fn total() {}\nmacro_rules! item {}\npub const MAX: u8 = 1;",
        "Cart:1 Cart.add:3 total:5 item:6 MAX:7",
    ),
    "A.java": (
        "public final class Cart {\n  public static final int MAX = 1;\n  public Cart() {}\n"
        "  public <T> Map<String, T> add(T item) {\n    return make(item);\n  }\n  record Line(int n) {}\n}",
        "Cart:1 Cart.MAX:2 Cart.Cart:3 Cart.add:4 Line:7",
    ),
    "a.c": (
        "#define MAX 3\nstruct cart {\n};\nstatic int *\ncart_add(struct cart *c)\n{\n  if (c) {\n  }\n}\n"
        "void cart_free(void) {\n  list_for_each(c) {\n  }\n}\nint cart_size(void);",
        "MAX:1 cart:2 cart_add:5 cart_free:10 cart_size:14",
    ),
    "a.cpp": (
        "class Cart : public Base {\n  int size() const { return 1; }\n};\n"
        "std::vector<int> shop::Cart<T>::add(Item& i) {\n}",
        "Cart:1 Cart.size:2 Cart.add:4",
    ),
    "A.cs": (
        "namespace Shop {\n  public sealed class Cart {\n    public int Size { get; set; }\n"
        "    public async Task<int> AddAsync(Item item) {\n      await Save(item);\n    }\n  }\n}",
        "Cart:2 Cart.Size:3 Cart.AddAsync:4",
    ),
    "a.rb": (
        "module Shop\n  class Cart < Base\n    def self.build; end\n    def empty?; end\n  end\nend",
        "Shop:1 Cart:2 Cart.build:3 Cart.empty?:4",
    ),
    "a.php": (
        "<?php\nfinal class Cart {\n  public static function add($item) {}\n}\nfunction total() {}",
        "Cart:2 Cart.add:3 total:5",
    ),
}


@pytest.mark.parametrize("path", SOURCES)
def test_symbols_come_with_their_lines(path):
    source, expected = SOURCES[path]

    assert " ".join(f"{name}:{line}" for name, line in scan_text(path, source)["symbols"]) == expected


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
            "Sends mail. Defines send, _a.",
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
            "post: Posts the mail. Defines post, f.",
        ),
        ("a.rs", "/*!\nWalks a folder\nin parallel.\n*/\n", "Walks a folder in parallel."),
        (
            "a.md",
            "# Setup\n\n[![ci](x)](y)\n\nInstall [the tool](url) first. Then.",
            "Setup. Install the tool first.",
        ),
        ("a.toml", "[project]\nname = 1\n", "Sets project, name."),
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
    tree = new_tree("tree", {path: source for path, (source, _) in SOURCES.items()} | {"blob": b"\0\1\0\0"})
    files = [(file.name, str(file)) for file in tree.root.iterdir()]
    expected = [scan_file(path, place, ()) for path, place in files]
    # The current folder is a repository, and no module of it may be imported.
    Path("pickle.py").write_text("raise SystemExit")
    monkeypatch.setattr(workers, "_FILES_WORTH_A_WORKER", 1)
    monkeypatch.setattr(workers, "_CHUNK_FILES", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    if can_start:
        monkeypatch.delattr(workers, "scan_file")
    else:
        monkeypatch.setattr(sys, "executable", shutil.which("false"))

    assert list(workers.scan_files(files, ())) == expected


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


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.py", "class A:\n    pass\nif WINDOWS:\n    def lock(): pass\n", ["A", "lock"]),
        ("a.py", "def a(): pass\ntry:\n    import b\nexcept OSError:\n    class B: pass\n", ["a", "B"]),
        ("a.py", 'class A:\n    """\nif it rains\n"""\n    def b(self): pass\n', ["A", "A.b"]),
        ("a.rs", "fn a() {}\npub mod inner {\n    pub fn b() {}\n}\n", ["a", "b"]),
        ("a.rb", "class A\n  def b\n  end\n  class << self\n    def c\n", ["A", "A.b", "A.c"]),
        ("a.php", "function a() {}\nif (!function_exists('b')) {\n    function b() {}\n}\n", ["a", "b"]),
        (
            "a.go",
            "func a() {}\ntype (\n\tB struct {\n\t}\n)\ntype C struct {\n\tD struct {\n",
            ["a", "B", "C"],
        ),
        ("A.java", "class A {\n  @Override public String b() {}\n}\n", ["A", "A.b"]),
    ],
)
def test_a_definition_inside_a_block_keeps_its_own_name(path, text, names):
    assert [name for name, _ in scan_text(path, text)["symbols"]] == names
