"""Three made-up systems: CI builds, subscription billing and DNS. Nothing is ever changed."""

from datetime import date, timedelta
from random import Random
from typing import Literal, TypedDict

_random = Random(31)  # Seeded: the data is the same on every run.
_pick, _int = _random.choice, _random.randint


def _day(offset):
    return str(date(2026, 5, 1) + timedelta(offset))


def _where(rows, **wanted):
    return [row for row in rows if all(v in (None, row[k]) for k, v in wanted.items())]


def _one(rows, key, value):
    return {row[key]: row for row in rows}[value]


# CI builds

BuildState = Literal["passed", "failed", "running"]


class Commit(TypedDict):
    sha: str
    branch: str
    author: str


class Build(TypedDict):
    number: int
    pipeline_id: str
    state: BuildState
    commit: Commit
    started_at: str
    duration_seconds: int | None


class BuildPage(TypedDict):
    builds: list[Build]
    total_count: int


_PIPELINES = [
    {"id": f"pl-{n}", "slug": slug, "owner": {"team": team, "channel": f"#{slug}-ci"}}
    for n, (slug, team) in enumerate(
        [("gateway", "core"), ("ios", "mobile"), ("android", "mobile"), ("indexer", "search")], 1
    )
]
_STATES = [_pick(["passed", "passed", "failed"]) for _ in range(34)] + ["running"] * 6
_BUILDS = [
    {
        "number": 4100 + n,
        "pipeline_id": _pick(_PIPELINES)["id"],
        "state": state,
        "commit": {
            "sha": f"{_random.getrandbits(28):07x}",
            "branch": _pick(["main", "main", "develop", "release-9"]),
            "author": _pick(["imke", "tavi", "oren", "suki", "bram"]),
        },
        "started_at": f"{_day(n * 3 // 2)}T{_int(10, 19)}:{_int(10, 59)}:00Z",
        "duration_seconds": None if state == "running" else _int(90, 1500),
    }
    for n, state in enumerate(_STATES)
]
_ARTIFACTS = [
    {
        "id": f"art-{200 + n}",
        "build_number": _int(4100, 4133),
        "filename": _pick(["coverage.xml", "bundle.zip", "symbols.tar"]),
        "size_mb": _int(2, 900),
        "pinned": n % 4 == 0,
    }
    for n in range(22)
]


def list_builds(state: BuildState | None = None, pipeline_id: str | None = None) -> BuildPage:
    """List CI builds. A pipeline id looks like pl-1."""
    rows = _where(_BUILDS, state=state, pipeline_id=pipeline_id)
    return {"builds": rows, "total_count": len(rows)}


def get_build(number: int) -> Build:
    """Get one build"""
    return _one(_BUILDS, "number", number)


def list_pipelines() -> list[dict]:
    """List pipelines and who owns them"""
    return _PIPELINES


def list_artifacts(build_number: int | None = None) -> dict:
    """List the files that builds uploaded"""
    return {"artifacts": _where(_ARTIFACTS, build_number=build_number), "cursor": None}


def retry_build(number: int) -> dict:
    """Run a finished build again"""
    return {"ok": True}


def abort_build(number: int) -> dict:
    """Stop a running build"""
    return {"ok": True}


def delete_artifact(artifact_id: str) -> dict:
    """Delete an artifact permanently"""
    return {"ok": True}


# Subscription billing

InvoiceStatus = Literal["draft", "open", "paid"]


class Invoice(TypedDict):
    id: str
    customer_id: str
    status: InvoiceStatus
    amount_cents: int
    issued_on: str
    due_on: str


class InvoiceList(TypedDict):
    data: list[Invoice]
    has_more: bool


_COMPANIES = ["Fernhollow", "Quillmark", "Tarnwick", "Ombrello", "Pikestaff", "Lumbry", "Vantry"]
_COMPANIES += ["Dunmarrow", "Halcyra", "Norrbit", "Sableport", "Wrenfold"]
_CUSTOMERS = [
    {
        "id": f"cus_{50 + n}",
        "name": name,
        "billing": {"email": f"ap@{name.lower()}.example", "country": _pick(["DE", "FR", "JP"])},
        "tax_exempt": n % 5 == 1,
    }
    for n, name in enumerate(_COMPANIES)
]
_INVOICES = [
    {
        "id": f"inv_{900 + n}",
        "customer_id": _pick(_CUSTOMERS)["id"],
        "status": _pick(["paid", "paid", "paid", "open", "open", "draft"]),
        "amount_cents": _int(40, 4000) * 75,
        "issued_on": _day(n * 5 // 2),
        "due_on": _day(n * 5 // 2 + 30),
    }
    for n in range(36)
]
_SUBSCRIPTIONS = [
    {
        "id": f"sub_{300 + n}",
        "customer_id": customer["id"],
        "status": ["active", "active", "trialing", "active", "canceled"][n % 5],
        "plan": _pick(
            [
                {"name": "starter", "seat_price_cents": 900},
                {"name": "growth", "seat_price_cents": 2400},
                {"name": "enterprise", "seat_price_cents": 5500},
            ]
        ),
        "seats": _int(3, 120),
    }
    for n, customer in enumerate(_CUSTOMERS + _CUSTOMERS[:6])
]


def list_customers() -> dict:
    """List customers, under `data`"""
    return {"data": _CUSTOMERS, "has_more": False}


def get_customer(customer_id: str) -> dict:
    """Get a customer by id, such as cus_50"""
    return _one(_CUSTOMERS, "id", customer_id)


def list_invoices(
    status: InvoiceStatus | None = None, customer_id: str | None = None
) -> InvoiceList:
    """List invoices. Amounts are in US cents."""
    return {"data": _where(_INVOICES, status=status, customer_id=customer_id), "has_more": False}


def list_subscriptions(status: Literal["trialing", "active", "canceled"] | None = None) -> dict:
    """List subscriptions with their plans and seats"""
    return {"data": _where(_SUBSCRIPTIONS, status=status), "has_more": False}


def void_invoice(invoice_id: str) -> dict:
    """Void an invoice that has not been paid"""
    return {"ok": True}


def send_reminder(invoice_id: str) -> dict:
    """Email the customer a payment reminder for an invoice"""
    return {"ok": True}


def grant_credit(customer_id: str, amount_cents: int) -> dict:
    """Add credit to a customer's balance"""
    return {"ok": True}


# Domains and DNS


class Registration(TypedDict):
    registrar: str
    expires_on: str
    auto_renew: bool
    yearly_price_cents: int


class Domain(TypedDict):
    name: str
    dnssec: bool
    registration: Registration


_LABELS = ["mossgate", "kelpline", "tinderbox", "orrery", "plumefield", "cindervale", "larkspan"]
_LABELS += ["brinewell", "foxglade", "yarrowby"]
_DOMAINS = [
    {
        "name": f"{label}.example",
        "dnssec": n % 3 != 1,
        "registration": {
            "registrar": _pick(["Namewright", "Dotsmith", "Regalo"]),
            "expires_on": _day(_int(90, 420)),
            "auto_renew": n % 2 == 0,
            "yearly_price_cents": _int(8, 60) * 100 + 99,
        },
    }
    for n, label in enumerate(_LABELS)
]
_HOSTS = [("www", "A"), ("api", "A"), ("docs", "CNAME"), ("mail", "MX"), ("verify", "TXT")]
_VALUES = {
    "A": ["192.0.2.10", "192.0.2.44", "198.51.100.7"],
    "CNAME": ["pages.oldhost.example", "edge.newhost.example"],
    "MX": ["mx.postbag.example"],
    "TXT": ["site-check=ok"],
}
_RECORDS = [
    {
        "id": f"rec-{500 + 5 * d + h}",
        "domain": domain["name"],
        "hostname": f"{host}.{domain['name']}",
        "type": kind,
        "value": _pick(_VALUES[kind]),
        "ttl": _pick([60, 300, 3600, 86400]),
    }
    for d, domain in enumerate(_DOMAINS)
    for h, (host, kind) in enumerate(_HOSTS)
    if h == 0 or _int(0, 2)
]
_CERTIFICATES = [
    {
        "serial": f"crt-{70 + n}",
        "domain": _pick(_DOMAINS[:8])["name"],
        "issuer": {"name": _pick(["Trustling", "Sealworks", "Keyhaven"])},
        "key_bits": _pick([2048, 4096]),
        "not_after": f"{_day(_int(60, 240))}T12:00:00Z",
    }
    for n in range(16)
]


def list_domains() -> list[Domain]:
    """List our registered domains"""
    return _DOMAINS


def get_domain(name: str) -> Domain:
    """Get one domain and its registration"""
    return _one(_DOMAINS, "name", name)


def list_records(
    domain: str | None = None, record_type: Literal["A", "CNAME", "MX", "TXT"] | None = None
) -> dict:
    """List DNS records, of one domain or of all"""
    return {"success": True, "result": _where(_RECORDS, domain=domain, type=record_type)}


def list_certificates(domain: str | None = None) -> list[dict]:
    """List TLS certificates. not_after is when one expires."""
    return _where(_CERTIFICATES, domain=domain)


def set_record_ttl(record_id: str, ttl: int) -> dict:
    """Set a DNS record's TTL, in seconds"""
    return {"success": True}


def delete_record(record_id: str) -> dict:
    """Delete a DNS record"""
    return {"success": True}


def renew_domain(name: str, years: int) -> dict:
    """Extend a domain's registration"""
    return {"success": True}
