"""A vet's practice as API-like tools: envelopes, nested records, pages, dates and cents."""

_OWNERS = [
    {"id": "O1", "name": "Wren Alder", "contact": {"town": "Leeds"}},
    {"id": "O2", "name": "Pip Birch", "contact": {"town": "York"}},
    {"id": "O3", "name": "Kit Cedar", "contact": {"town": "York"}},
]
_PETS = [
    {"id": 1, "name": "Rex", "kind": "dog", "owner_id": "O1", "tags": ["chipped"], "kg": 30},
    {"id": 2, "name": "Tom", "kind": "cat", "owner_id": "O1", "tags": [], "kg": 4},
    {"id": 3, "name": "Fido", "kind": "dog", "owner_id": "O2", "tags": ["chipped", "old"], "kg": 9},
    {"id": 4, "name": "Stray", "kind": "cat", "owner_id": None, "tags": ["unchipped"], "kg": None},
]
_BILLS = [
    {"id": 11, "pet_id": 1, "state": "paid", "sent_at": "2025-04-30T12:00:00Z", "fee_cents": 4550},
    {"id": 12, "pet_id": 1, "state": "due", "sent_at": "2025-05-02T09:00:00Z", "fee_cents": 9000},
    {"id": 13, "pet_id": 3, "state": "due", "sent_at": "2025-05-31T18:00:00Z", "fee_cents": 1200},
    {"id": 14, "pet_id": 2, "state": "paid", "sent_at": "2025-06-01T08:00:00Z", "fee_cents": 7000},
]


def list_owners() -> dict:
    return {"data": _OWNERS, "total": len(_OWNERS)}


def list_pets(kind: str | None = None) -> list[dict]:
    return [pet for pet in _PETS if kind in (None, pet["kind"])]


def get_pet(pet_id: int) -> dict:
    return next(pet for pet in _PETS if pet["id"] == pet_id)


def list_bills(cursor: str | None = None) -> dict:
    start = int(cursor or 0)
    bills = [
        bill | {"lines": [{"item": "visit", "count": 1}, {"item": "pill", "count": bill["id"]}]}
        for bill in _BILLS[start : start + 3]
    ]
    return {"bills": bills, "next_cursor": str(start + 3) if start + 3 < len(_BILLS) else None}


def list_visits(pet_id: int) -> list[dict]:
    return [{"vet": vet} for vet in {1: ["Ash", "Elm"], 3: ["Ash", "Oak"]}.get(pet_id, [])]


def list_drugs() -> dict:
    return {"items": [{"id": 1, "name": "Calm"}, {"id": 2, "name": "Heal"}], "has_more": True}


def list_rooms(limit: int = 2) -> list[dict]:
    return [{"id": number, "floor": number % 2} for number in range(1, 6)][:limit]


def get_takings(month: str) -> dict:
    return {"month": month, "days": [{"day": 1, "sum_cents": 150}, {"day": 2, "sum_cents": 300}]}


def rehome_pet(pet_id: int, owner_id: str) -> bool:
    return True


def refund_bill(bill_id: int, amount_cents: int | None = None) -> bool:
    return True
