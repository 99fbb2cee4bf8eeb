"""Attributes whose values are user-visible text."""

from cohesa.formats.html.tokens import Token

GLOBAL_LABELS = {"alt", "placeholder", "title", "aria-description", "aria-label", "aria-placeholder"}
GLOBAL_LABELS |= {"aria-roledescription", "aria-valuetext"}
ELEMENT_LABELS = {"optgroup": "label", "option": "label", "table": "summary", "th": "abbr", "track": "label"}
BUTTON_TYPES = {"button", "reset", "submit"}
META_LABELS = {"description", "og:description", "og:image:alt", "og:title"}
META_LABELS |= {"twitter:description", "twitter:image:alt", "twitter:title"}


def is_label(token: Token, attribute: str) -> bool:
    if attribute == "value":
        return token.name == "input" and token.get_keyword("type") in BUTTON_TYPES
    if attribute == "content":
        return token.name == "meta" and bool(
            {token.get_keyword("name"), token.get_keyword("property")} & META_LABELS
        )
    # The title of a style sheet identifies its style sheet set.
    if token.name == "style" or "stylesheet" in token.get_keyword("rel"):
        return False
    return attribute in GLOBAL_LABELS or attribute == ELEMENT_LABELS.get(token.name)
