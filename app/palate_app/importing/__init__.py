"""Each format gives a table, `columns` maps it, and `values` gives its cells their meaning."""
