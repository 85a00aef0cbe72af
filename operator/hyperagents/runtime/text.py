"""Small text files as people save them. PowerShell writes UTF-16, as in `pip freeze > requirements.txt`."""


def as_text(content: bytes, errors: str = "strict") -> str:
    import chardet  # slow to import, and every scoring Job imports this module

    found = chardet.detect(content, include_encodings=["utf-8", "utf-8-sig", "utf-16"], no_match_encoding="utf-8")
    return content.decode(found["encoding"] or "utf-8", errors)
