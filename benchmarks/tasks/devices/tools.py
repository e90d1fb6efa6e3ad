"""Three made-up systems: a message broker, managed devices and EV charging. Nothing is changed."""

from datetime import datetime, timedelta
from random import Random
from typing import Literal, TypedDict

_rng = Random(613)
_pick, _int = _rng.choice, _rng.randint


class Messages(TypedDict):
    ready: int
    in_flight: int


class Queue(TypedDict):
    name: str
    cluster: str
    type: str
    durable: bool
    messages: Messages
    retention_seconds: int
    labels: dict[str, str]
    created_at: str


class QueuePage(TypedDict):
    queues: list[Queue]
    next_cursor: str | None


class Charger(TypedDict):
    id: str
    site_id: str
    status: str
    connector: dict
    firmware: str
    installed_on: str


class ChargerPage(TypedDict):
    results: list[Charger]
    count: int


def _time(start, days):
    return (
        datetime.fromisoformat(start) + timedelta(minutes=_int(0, days * 1440))
    ).isoformat() + "Z"


def _where(rows, **wanted):
    return [row for row in rows if all(v in (None, row[k]) for k, v in wanted.items())]


def _one(rows, **wanted):
    if found := _where(rows, **wanted):
        return found[0]
    raise LookupError(f"404: no match for {wanted}")


# fmt: off
_QUEUES = [
    {"name": f"{topic}.{step}", "cluster": _pick(["prod-a", "prod-b", "staging"]),
     "type": _pick(["standard", "standard", "fifo"]), "durable": _rng.random() < 0.7,
     "messages": {"ready": _int(0, 9000), "in_flight": _int(0, 80)},
     "retention_seconds": _pick([3600, 21600, 86400, 345600, 604800]),
     "labels": {"team": _pick(["growth", "media", "core", "risk"])},
     "created_at": _time("2025-08-01", 270)}
    for topic in ("signup", "video", "ledger", "geo", "audit", "push")
    for step in ("ingest", "enrich", "export", "retry")
]
_CONSUMERS = [
    {"id": f"cns-{200 + n}", "name": q["name"].replace(".", "-") + "-worker", "queue": q["name"],
     "state": _pick(["active", "active", "idle", "crashed"]), "replicas": _int(1, 6),
     "client": {"language": _pick(["go", "java", "python"]), "prefetch": _pick([1, 10, 50])}}
    for n, q in enumerate(_QUEUES) if n % 5 != 3
]
_DEAD = [
    {"message_id": f"msg-{5100 + n}", "queue": _pick(_QUEUES[::3])["name"], "attempts": _int(1, 9),
     "error": {"code": _pick(["TIMEOUT", "TIMEOUT", "BAD_SCHEMA", "REJECTED"])},
     "size_bytes": _int(200, 60000), "failed_at": _time("2026-04-15", 35)}
    for n in range(42)
]
_USERS = [
    {"id": 40 + n, "username": name, "active": n % 5 != 2,
     "profile": {"email": f"{name}@corp.example", "office": _pick(["Porto", "Leeds", "Austin"]),
                 "department": ["design", "finance", "engineering"][n % 3]}}
    for n, name in enumerate(["basalt", "quartz", "gneiss", "shale", "pumice", "marl", "gabbro",
                              "schist", "chert", "tuff", "gypsum", "dolomite", "calcite", "pyrite"])
]
_DEVICES = [
    {"id": f"dev-{300 + n}", "serial": f"SN{70411 + n * 137}",
     "platform": _pick(["macos", "macos", "windows", "linux"]),
     "user_id": None if n % 8 == 5 else _pick(_USERS)["id"],
     "hardware": {"ram_gb": _pick([8, 16, 32, 64]), "battery_health_pct": _int(62, 100)},
     "security": {"disk_encrypted": _rng.random() < 0.75, "firewall": _rng.random() < 0.7},
     "purchase": {"price_cents": _int(80000, 340000), "date": _time("2023-06-01", 900)[:10]},
     "last_check_in": _time("2026-02-01", 110)}
    for n in range(34)
]
_LICENSES = [
    {"product": product, "seats": {"purchased": seats, "used": _int(seats // 2, seats)},
     "seat_price_cents": _int(400, 5200), "expires_on": _time("2026-06-01", 400)[:10]}
    for product, seats in [("Drawloom", 20), ("Keycask", 60), ("Sheetmill", 45), ("Tunnelry", 50),
                           ("Clipforge", 8), ("Notewell", 30), ("Querybench", 12), ("Meetry", 55)]
]
_SITES = [
    {"id": f"site-{11 + n}", "name": name, "open_24h": n % 3 != 1,
     "address": {"city": ["Ghent", "Utrecht", "Lille"][n * 2 // 3 % 3]},
     "tariff": {"cents_per_kwh": _int(35, 72), "currency": "EUR"}}
    for n, name in enumerate(["Canal Garage", "North Depot", "Market Square", "Ring Road",
                              "Old Brewery", "Ferry Terminal", "Science Park", "Stadium East"])
]
_CHARGERS = [
    {"id": f"CP-{601 + n}", "site_id": _pick(_SITES)["id"],
     "status": _pick(["available", "available", "charging", "faulted", "offline"]),
     "connector": {"type": (kind := _pick(["CCS", "CCS", "Type2", "CHAdeMO"])),
                   "max_kw": _pick([11, 22] if kind == "Type2" else [50, 150, 300])},
     "firmware": _pick(["3.8.2", "4.0.1", "4.1.0"]), "installed_on": _time("2024-01-01", 700)[:10]}
    for n in range(28)
]
_SESSIONS = [
    {"id": 9001 + n, "charger_id": _pick(_CHARGERS)["id"], "started_at": _time("2026-03-10", 70),
     "status": _pick(["completed", "completed", "completed", "interrupted"]),
     "duration_minutes": _int(8, 190), "energy_wh": (wh := _int(900, 70000)),
     "payment": {"method": _pick(["app", "rfid", "card"]), "amount_cents": wh * 52 // 1000}}
    for n in range(60)
]
# fmt: on


def list_queues(cluster: Literal["prod-a", "prod-b", "staging"] | None = None) -> QueuePage:
    """List the broker's queues"""
    return {"queues": _where(_QUEUES, cluster=cluster), "next_cursor": None}


def get_queue(name: str) -> Queue:
    """Get a queue by its name"""
    return _one(_QUEUES, name=name)


def list_consumers(state: Literal["active", "idle", "crashed"] | None = None) -> list[dict]:
    """List the consumers that are subscribed to queues"""
    return _where(_CONSUMERS, state=state)


def list_dead_letters(queue: str | None = None) -> dict:
    """List the messages that could not be processed"""
    rows = _where(_DEAD, queue=queue)
    return {"items": rows, "total": len(rows)}


def purge_queue(name: str) -> dict:
    """Drop all the messages in a queue"""
    return {"ok": True}


def scale_consumer(consumer_id: str, replicas: int) -> dict:
    """Set how many replicas a consumer runs"""
    return {"ok": True}


def redrive_message(message_id: str) -> dict:
    """Put a dead letter back on its queue"""
    return {"ok": True}


def list_devices(platform: Literal["macos", "windows", "linux"] | None = None) -> dict:
    """List the company's managed laptops"""
    rows = _where(_DEVICES, platform=platform)
    return {"data": rows, "meta": {"total": len(rows), "page": 1, "pages": 1}}


def get_device(device_id: str) -> dict:
    """Get one device"""
    return _one(_DEVICES, id=device_id)


def list_users() -> list[dict]:
    """List the users in the directory"""
    return _USERS


def list_licenses() -> dict:
    """List the software licenses"""
    return {"licenses": _LICENSES, "currency": "USD"}


def lock_device(device_id: str, message: str) -> dict:
    """Lock a device remotely and show a message on its screen"""
    return {"ok": True}


def transfer_device(device_id: str, user_id: int) -> dict:
    """Assign a device to a user"""
    return {"ok": True}


def push_os_update(device_id: str) -> dict:
    """Make a device install the latest OS update"""
    return {"ok": True}


def list_sites() -> list[dict]:
    """List the charging sites"""
    return _SITES


def list_chargers(
    site_id: str | None = None,
    status: Literal["available", "charging", "faulted", "offline"] | None = None,
) -> ChargerPage:
    """List chargers"""
    rows = _where(_CHARGERS, site_id=site_id, status=status)
    return {"results": rows, "count": len(rows)}


def get_charger(charger_id: str) -> Charger:
    """Get one charger"""
    return _one(_CHARGERS, id=charger_id)


def list_sessions(charger_id: str | None = None) -> dict:
    """List past charging sessions"""
    return {"sessions": _where(_SESSIONS, charger_id=charger_id), "has_more": False}


def reboot_charger(charger_id: str) -> dict:
    """Reboot a charger"""
    return {"ok": True}


def refund_session(session_id: int) -> dict:
    """Refund a session in full"""
    return {"ok": True}


def set_tariff(site_id: str, cents_per_kwh: int) -> dict:
    """Set the price of charging at a site"""
    return {"ok": True}
