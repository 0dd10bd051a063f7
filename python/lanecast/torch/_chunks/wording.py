"""Words a time as both kinds of pipeline print it."""


def milliseconds(micros: float) -> str:
    return f"{micros / 1e3:.3g} ms"
