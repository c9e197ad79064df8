"""What an import does to the store. Its rows are staged on disk and compared with one snapshot.

The differences are applied in short transactions, each with a journal of what it did. Nothing that
has been written since the snapshot is touched, so an undo is the same work with the sides swapped.
"""
