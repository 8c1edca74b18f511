"""Operations that keep a project's decision records and rules as memories. scanner/documents/ reads them."""

from typing import Annotated

from pydantic import Field

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api.arguments import Arguments, Keywords, Located, Name, Place
from rlm_core.api.operation import operation
from rlm_core.app import App
from rlm_core.changelog.transaction import Transaction
from rlm_core.collections import INDEX_OPTIONS
from rlm_core.memory import documents
from rlm_core.text import Json


class OfRepository(Located):
    tree: Name
    former_trees: list[Name] = Field([], max_length=limits.PROJECT_ALIASES)

    @property
    def repository(self) -> documents.Repository:
        return documents.Repository(self.tree, self.former_trees)


@operation("reader")
def get_documents(app: App, caller: Caller, args: OfRepository) -> Json:
    """The files that this repository's documents come from, and what it was last indexed with."""
    view = app.projects.open(caller, args.locator)
    return {
        "files": documents.known_files(view, args.repository),
        "options": view.get(INDEX_OPTIONS, args.tree),
    }


class IndexOptions(Arguments):
    # Within the repository.
    folder: Place = ""
    include: Keywords = Field([])
    exclude: Keywords = Field([])
    max_files: int = Field(ge=1, lt=2**53)
    documents: bool


class PutDocuments(OfRepository):
    options: IndexOptions | None = None
    files: Annotated[list[documents.DocumentFile], Field(max_length=limits.PAGE_ITEMS)] = Field([])
    removed: list[Place] = Field([], max_length=limits.PAGE_ITEMS)


@operation("writer")
def put_documents(app: App, caller: Caller, args: PutDocuments) -> Json:
    """Replace the documents of these files, and remove those of others."""
    view = app.projects.open(caller, args.locator)
    if options := args.options:

        def note(tx: Transaction) -> None:
            tx.put(INDEX_OPTIONS, args.tree, options.model_dump())

        view.commit(caller.member, note)
    for file in args.files:
        documents.put_file(view, caller.member, args.repository, file)
    for path in args.removed:
        documents.remove_file(view, caller.member, args.repository, path)
    if args.files:
        # Otherwise the next search would make them, and that may be a hook's, which has no time.
        view.request_vectors()
    return {}
