"""HTML in which any text is escaped, unless it came from `tag`."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is safe to put into the page."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    """`class_` and `data_sort` become the attributes `class` and `data-sort`."""
    marks = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    return Html(f"<{name}{marks}>{inner}</{name}>")


def section(title: str, note: str, *content: Html, **attributes: str) -> Html:
    return tag("section", tag("h2", title), quiet(note) if note else "", *content, **attributes)


def quiet(*content: object) -> Html:
    return tag("p", *content, class_="quiet")


def bullets(items: Iterable[str]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def table(headings: Sequence[Html], rows: Iterable[Html], **attributes: str) -> Html:
    content = tag("thead", tag("tr", *headings)), tag("tbody", *rows)
    return tag("div", tag("table", *content, **attributes), class_="scroll")


def copyable(id: str, what: str, *content: object) -> Html:
    """Text to paste elsewhere, with a button that copies it."""
    button = tag("button", "Copy", class_="copy", aria_label=f"Copy {what}")
    return tag("div", tag("pre", *content, id=id), button, class_="copyable")


def command(id: str, line: str) -> Html:
    """Each word is a span, so that no line breaks after a dash."""
    first, *rest = line.split(" ")
    words = [tag("span", first)]
    for word in rest:
        words += [Html(" "), tag("span", word)]
    return copyable(id, "the command", *words)


def trial_link(number: int, text: object = None) -> Html:
    """Selects the trial in every chart and table."""
    return tag("button", f"trial {number}" if text is None else text, data_select=number)
