"""Reads CSV, TSV and JSON Lines files whose rows give images their labels, boxes or run lengths.

`cells` and `json_lines` split a file into columns of text, and `titles` says what a column's title means.
`boxes`, `runs` and `labels` each parse one kind of table, and `reading` chooses among them.
"""
