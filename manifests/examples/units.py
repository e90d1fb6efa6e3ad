"""Each public function here becomes a tool, described by its signature and docstring."""


def to_celsius(fahrenheit: float, digits: int = 1) -> float:
    """Convert a temperature to Celsius.

    Args:
        fahrenheit: The temperature to convert
        digits: Decimal places to keep
    """
    return round((fahrenheit - 32) / 1.8, digits)
