"""Line unwrapping."""


def unwrap_lines(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))
