"""Feature names come from messages. Wherever one is shown, it must stay text."""


def for_terminal(text: str) -> str:
    """With control characters, and those that hide or reorder text, written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_spreadsheet(text: str) -> str:
    """A cell that starts with a letter or digit is no formula, and neither is one after an apostrophe."""
    return for_terminal(text if text[:1].isalnum() else f"'{text}")
