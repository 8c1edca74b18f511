from tests.filemap.conftest import new_tree, tree
from tests.setup.conftest import team, user_folder

__all__ = ["new_tree", "team", "tree", "user_folder"]
