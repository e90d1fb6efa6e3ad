"""A made-up museum and ski report. The changing tools only report success."""

from typing import Literal, TypedDict


class Artwork(TypedDict):
    id: int
    title: str
    medium: str
    artist: str
    year: int
    room: str | None
    themes: list[str]
    value: int


class Inspection(TypedDict):
    inspector: str
    condition: str
    minutes: int


class Artist(TypedDict):
    handle: str
    name: str
    country: str
    website: str


class Snow(TypedDict):
    resort: str
    depth_cm: int
    lifts_open: int
    surface: str


def _table(record, rows):
    return [dict(zip(record.__annotations__, row, strict=True)) for row in rows]


_ARTWORKS = _table(Artwork, [
    (21, "Harbour at Dusk", "painting", "ochre", 1962, "east", ["sea", "night"], 8200),
    (22, "Standing Heron", "sculpture", "umber", 1987, "atrium", ["animals"], 15400),
    (23, "Salt Flats", "photo", "teal", 2004, None, ["landscape"], 900),
    (24, "Orchard in Frost", "painting", "mauve", 1948, None, ["landscape", "winter"], 6100),
    (25, "Harbour Cranes", "photo", "teal", 2011, "west", ["sea", "industry"], 1300),
    (26, "Knot Study", "sculpture", "umber", 1993, None, [], 4700),
    (27, "Night Shift", "painting", "ochre", 1971, "west", ["night", "industry"], 11900),
    (28, "Hare Running", "painting", "mauve", 1955, "east", ["animals", "winter"], 3800),
    (29, "Low Tide", "photo", "umber", 1999, "east", ["sea"], 650),
    (30, "Red Quarry", "painting", "teal", 2016, None, ["landscape"], 2400),
])  # fmt: skip
_INSPECTIONS = {
    21: [("wren", "good", 20), ("finch", "fair", 35), ("wren", "fair", 15)],
    22: [("swift", "good", 50)],
    24: [("finch", "fair", 25), ("swift", "poor", 70)],
    26: [("wren", "poor", 40), ("finch", "poor", 30)],
    29: [("finch", "good", 10)],
}
_ARTISTS = _table(Artist, [
    (handle, f"{handle.title()} Studio", country, f"https://{handle}.example")
    for handle, country in
    [("ochre", "Portugal"), ("umber", "Japan"), ("teal", "Peru"), ("mauve", "Estonia")]
])  # fmt: skip
_SNOW = _table(Snow, [
    ("Highcorrie", 85, 6, "packed"), ("Pinegap", 140, 11, "powder"),
    ("Frostvale", 127, 14, "powder"), ("Larchhorn", 40, 3, "icy"),
])  # fmt: skip


def list_artworks(
    medium: Literal["painting", "sculpture", "photo"] | None = None, theme: str | None = None
) -> list[Artwork]:
    """List artworks, optionally by medium and theme"""
    return [a for a in _ARTWORKS if medium in (None, a["medium"]) and theme in (None, *a["themes"])]


def search_artworks(text: str) -> list[Artwork]:
    """Search the titles of artworks"""
    return [a for a in _ARTWORKS if text.lower() in a["title"].lower()]


def get_artwork(artwork_id: int) -> Artwork:
    """Get one artwork"""
    return {a["id"]: a for a in _ARTWORKS}[artwork_id]


def list_inspections(artwork_id: int) -> list[Inspection]:
    """List the inspections of an artwork"""
    return _table(Inspection, _INSPECTIONS.get(artwork_id, []))


def get_artist(handle: str) -> Artist:
    """Get an artist's profile"""
    return {artist["handle"]: artist for artist in _ARTISTS}[handle]


def snow_report(resort: str) -> Snow:
    """Today's snow conditions at a ski resort"""
    return {snow["resort"]: snow for snow in _SNOW}[resort.title()]


def move_artwork(artwork_id: int, room: str) -> bool:
    """Move an artwork to a room"""
    return True


def add_remark(artwork_id: int, text: str) -> bool:
    """Add a remark to an artwork's record"""
    return True


def request_cleaning(artwork_id: int) -> bool:
    """Ask for an artwork to be cleaned"""
    return True
