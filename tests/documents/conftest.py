from tests.filemap.conftest import new_tree, shop, stored_bytes, tree

__all__ = ["new_tree", "shop", "stored_bytes", "tree"]
