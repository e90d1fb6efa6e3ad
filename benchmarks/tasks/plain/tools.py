"""A made-up test lab. The changing tools only report success: the scorer never lets them run."""

from typing import Literal, TypedDict


class Sample(TypedDict):
    code: str
    kind: str
    site: str
    mass_g: float
    freezer: str
    analyst: str | None


class Result(TypedDict):
    assay: str
    ppm: float
    passed: bool


class Freezer(TypedDict):
    id: str
    room: str
    temperature_c: int
    alarm: bool


class Reagent(TypedDict):
    name: str
    bottles: int
    bottle_price: float
    supplier_id: int
    hazards: list[str]


class Supplier(TypedDict):
    id: int
    name: str
    lead_days: int


def _table(record, rows):
    return [dict(zip(record.__annotations__, row, strict=True)) for row in rows]


_SAMPLES = _table(Sample, [
    ("S-21", "soil", "Quarry", 140.0, "F1", "imani"), ("S-22", "water", "Weir", 250.0, "F2", None),
    ("S-23", "soil", "Orchard", 8.5, "F3", "pavel"), ("S-24", "leaf", "Orchard", 4.0, "F3", None),
    ("S-25", "water", "Quarry", 180.0, "F2", "imani"), ("S-26", "soil", "Weir", 310.0, "F1", None),
    ("S-27", "leaf", "Weir", 22.0, "F4", "pavel"), ("S-28", "water", "Weir", 95.0, "F3", "sunny"),
    ("S-29", "soil", "Quarry", 61.5, "F2", "imani"),
])  # fmt: skip
_FREEZERS = _table(Freezer, [
    ("F1", "B12", -20, False), ("F2", "B14", -78, False), ("F3", "Annex", -6, True),
    ("F4", "B12", -41, False),
])  # fmt: skip
_REAGENTS = _table(Reagent, [
    ("nitric acid", 2, 38.0, 1, ["corrosive", "oxidizer"]), ("methanol", 9, 21.5, 2, ["flammable"]),
    ("acetic acid", 6, 17.0, 2, ["corrosive", "flammable"]), ("saline", 14, 4.5, 3, []),
    ("hexane", 1, 44.0, 1, ["flammable"]), ("citrate buffer", 5, 12.0, 3, []),
])  # fmt: skip
_SUPPLIERS = _table(Supplier, [(1, "Norrby Chem", 12), (2, "Solvex", 3), (3, "Benchline", 5)])
_RESULTS = {
    "S-21": [("lead", 412.0, False), ("zinc", 88.0, True), ("nitrate", 14.0, True)],
    "S-22": [("nitrate", 6.5, True)],
    "S-23": [("lead", 19.0, True), ("zinc", 52.0, True)],
    "S-25": [("lead", 0.5, False), ("nitrate", 9.0, True)],
    "S-28": [("nitrate", 71.0, False)],
    "S-29": [("zinc", 130.0, True)],
}


def list_samples(kind: Literal["soil", "water", "leaf"] | None = None) -> list[Sample]:
    """List the samples in storage"""
    return [sample for sample in _SAMPLES if kind in (None, sample["kind"])]


def get_sample(code: str) -> Sample:
    """Fetch a sample by its code"""
    return {sample["code"]: sample for sample in _SAMPLES}[code]


def list_results(code: str) -> list[Result]:
    """The assay results of a sample"""
    return _table(Result, _RESULTS.get(code, []))


def list_freezers() -> list[Freezer]:
    """List the freezers"""
    return _FREEZERS


def get_freezer(freezer_id: str) -> Freezer:
    """The location and current state of a freezer"""
    return {freezer["id"]: freezer for freezer in _FREEZERS}[freezer_id]


def list_reagents() -> list[Reagent]:
    """List the reagents on the shelf"""
    return _REAGENTS


def search_reagents(text: str) -> list[Reagent]:
    """Find reagents whose name contains some text"""
    return [reagent for reagent in _REAGENTS if text.lower() in reagent["name"]]


def get_supplier(supplier_id: int) -> Supplier:
    """Look up a supplier"""
    return {supplier["id"]: supplier for supplier in _SUPPLIERS}[supplier_id]


def move_sample(code: str, freezer_id: str) -> bool:
    """Move a sample to another freezer"""
    return True


def discard_sample(code: str) -> bool:
    """Dispose of a sample"""
    return True


def flag_sample(code: str, reason: str) -> bool:
    """Flag a sample for review"""
    return True


def order_reagent(name: str, bottles: int) -> bool:
    """Order bottles of a reagent"""
    return True
