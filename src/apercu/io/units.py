"""Length units. None is ever guessed."""

from collections.abc import Iterable

from apercu.errors import InputError

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "um": 1e-6, "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}
_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "m": "metre metres meter meters",
        "cm": "centimetre centimetres centimeter centimeters",
        "mm": "millimetre millimetres millimeter millimeters",
        "um": "micron microns micrometre micrometres micrometer micrometers",
        "in": "inch inches",
        "ft": "foot feet",
        "us-ft": "",
    }.items()
    for spelling in [unit, *spellings.split()]
}


def metres_per(units: str) -> float:
    unit = _SPELLINGS.get(str(units).strip().lower())
    if unit is None:
        raise InputError(f"unknown unit {units!r}; use one of: {', '.join(METRES_PER)}")
    return METRES_PER[unit]


def length_text(metres: float) -> str:
    unit, size = ("km", 1e3) if metres >= 1e3 else ("m", 1) if metres >= 1 else ("mm", 1e-3)
    return f"{float(f'{metres / size:.3g}'):g} {unit}"


def meanings(length: float, units: Iterable[str] = ("mm", "cm", "m", "in", "ft")) -> str:
    """What a bare number would be in each unit."""
    return ", ".join(f"{unit}: {length_text(length * METRES_PER[unit])}" for unit in units)
