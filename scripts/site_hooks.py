"""Let the same pages read well in the repository and in the site that MkDocs builds."""


def on_page_markdown(markdown, **_):
    """GitHub needs a bar escaped in a table's code, where MkDocs would print the backslash."""
    lines = markdown.split("\n")
    return "\n".join(with_plain_bars(line) if line.startswith("|") else line for line in lines)


def with_plain_bars(row):
    parts = row.split("`")
    parts[1::2] = [code.replace(r"\|", "|") for code in parts[1::2]]
    return "`".join(parts)
