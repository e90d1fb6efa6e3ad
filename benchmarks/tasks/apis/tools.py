"""Three made-up systems: a help desk, ML training runs and ads. Nothing is ever changed."""

from datetime import date, timedelta
from random import Random
from typing import Literal, TypedDict

_random = Random(47)  # Seeded: the data is the same on every run.
_pick, _int = _random.choice, _random.randint


def _day(offset):
    return str(date(2026, 8, 1) + timedelta(offset))


def _where(rows, **wanted):
    return [row for row in rows if all(v in (None, row[k]) for k, v in wanted.items())]


def _one(rows, key, value):
    return {row[key]: row for row in rows}[value]


# Help desk

TicketStatus = Literal["open", "waiting", "solved"]
Priority = Literal["low", "normal", "urgent"]


class Requester(TypedDict):
    email: str
    company: str


class Ticket(TypedDict):
    id: int
    subject: str
    status: TicketStatus
    priority: Priority
    channel: str
    requester: Requester
    agent_id: str | None
    tags: list[str]
    opened_at: str
    first_reply_minutes: int | None


class TicketPage(TypedDict):
    tickets: list[Ticket]
    count: int
    next_page: str | None


_AGENTS = [
    {"id": f"ag-{n}", "name": name, "tier": 1 + n % 2, "profile": {"timezone": zone}}
    for n, (name, zone) in enumerate(
        [("Marit", "CET"), ("Idris", "GMT"), ("Noor", "CET"), ("Kenji", "JST"), ("Pia", "GMT")], 11
    )
]
_TICKETS = [
    {
        "id": 6200 + n,
        "subject": _pick(["Export hangs", "Cannot sign in", "Wrong totals", "Sync is slow"]),
        "status": _pick(["open", "open", "waiting", "solved", "solved"]),
        "priority": _pick(["low", "normal", "urgent"]),
        "channel": _pick(["email", "chat", "phone"]),
        "requester": {"email": f"user{n}@{company.lower()}.example", "company": company},
        "agent_id": None if n % 6 == 5 else _pick(_AGENTS)["id"],
        "tags": _random.sample(["bug", "sso", "mobile", "vip"], _int(0, 2)),
        "opened_at": f"{_day(n * 3 // 2)}T{_int(10, 19)}:{_int(10, 59)}:00Z",
        "first_reply_minutes": None if n % 6 == 5 else _int(3, 400),
    }
    for n in range(42)
    for company in [_pick(["Gorsewood", "Altamere", "Bexcombe", "Zindle"])]
]
_RATINGS = [
    {"ticket_id": ticket["id"], "score": _int(1, 5)}
    for ticket in _where(_TICKETS, status="solved")
    if _int(0, 3)
]


def list_tickets(
    status: TicketStatus | None = None, priority: Priority | None = None
) -> TicketPage:
    """List support tickets"""
    rows = _where(_TICKETS, status=status, priority=priority)
    return {"tickets": rows, "count": len(rows), "next_page": None}


def get_ticket(ticket_id: int) -> Ticket:
    """Get one ticket"""
    return _one(_TICKETS, "id", ticket_id)


def list_agents(tier: int | None = None) -> list[dict]:
    """List support agents"""
    return _where(_AGENTS, tier=tier)


def list_ratings() -> dict:
    """List satisfaction (CSAT) ratings of tickets, scored 1 to 5"""
    return {"ratings": _RATINGS}


def close_ticket(ticket_id: int) -> dict:
    """Close a ticket as solved"""
    return {"ok": True}


def assign_ticket(ticket_id: int, agent_id: str) -> dict:
    """Give a ticket to an agent. An agent id looks like ag-11."""
    return {"ok": True}


def tag_ticket(ticket_id: int, tag: str) -> dict:
    """Add a tag to a ticket"""
    return {"ok": True}


# ML training runs


class Checkpoint(TypedDict):
    id: str
    run_id: str
    step: int
    size_gb: int


_DATASETS = [
    {"id": f"ds-{n}", "name": name, "rows": _int(20, 900) * 1000, "policy": {"contains_pii": pii}}
    for n, (name, pii) in enumerate(
        [
            ("receipts-v2", True),
            ("birdsong", False),
            ("call-notes", True),
            ("street-signs", False),
            ("tide-tables", False),
            ("leaf-scans", False),
        ],
        1,
    )
]
_STATES = [_pick(["finished", "finished", "crashed"]) for _ in range(27)] + ["running"] * 5
_RUNS = [
    {
        "id": f"run-{140 + n}",
        "user": _pick(["ylva", "dario", "femi", "anouk"]),
        "state": state,
        "dataset_id": _pick(_DATASETS[:4])["id"],
        "config": {"optimizer": _pick(["adamw", "sgd", "lion"]), "batch_size": 2 ** _int(5, 8)},
        "metrics": {"accuracy": _int(600, 970) / 1000 if state == "finished" else None},
        "gpu_hours": _int(1, 160),
        "created_at": f"{_day(n * 2)}T{_int(10, 19)}:00:00Z",
    }
    for n, state in enumerate(_STATES)
]
_CHECKPOINTS = [
    {"id": f"ckpt-{3 * n + k}", "run_id": run["id"], "step": 2000 * k, "size_gb": _int(1, 14)}
    for n, run in enumerate(_RUNS)
    if n % 3 == 0
    for k in range(1, _int(3, 4))
]


def list_runs(
    state: Literal["running", "finished", "crashed"] | None = None, user: str | None = None
) -> dict:
    """List training runs, under `runs`. Only finished runs have an accuracy."""
    return {"runs": _where(_RUNS, state=state, user=user), "next_token": None}


def get_run(run_id: str) -> dict:
    """Config and metrics of one run, such as run-140"""
    return _one(_RUNS, "id", run_id)


def list_datasets() -> list[dict]:
    """List the registered datasets"""
    return _DATASETS


def list_checkpoints(run_id: str | None = None) -> list[Checkpoint]:
    """List saved checkpoints"""
    return _where(_CHECKPOINTS, run_id=run_id)


def terminate_run(run_id: str) -> dict:
    """Stop a run that is still training"""
    return {"ok": True}


def archive_run(run_id: str) -> dict:
    """Hide a run from the dashboard"""
    return {"ok": True}


def promote_checkpoint(checkpoint_id: str, stage: Literal["staging", "production"]) -> dict:
    """Publish a checkpoint to a stage of the model registry"""
    return {"ok": True}


# Ad campaigns

CampaignStatus = Literal["active", "paused", "ended"]


class Targeting(TypedDict):
    countries: list[str]
    device: str


class Campaign(TypedDict):
    id: str
    name: str
    status: CampaignStatus
    network: str
    daily_budget_cents: int
    targeting: Targeting
    starts_on: str


_CAMPAIGNS = [
    {
        "id": f"cmp-{20 + n}",
        "name": name,
        "status": ["active", "paused", "active", "active", "ended"][n % 5],
        "network": _pick(["search", "social", "video"]),
        "daily_budget_cents": _int(10, 160) * 250,
        "targeting": {
            "countries": _random.sample(["BR", "ES", "IN", "SE"], _int(1, 2)),
            "device": _pick(["mobile", "desktop"]),
        },
        "starts_on": _day(-_int(1, 120)),
    }
    for n, name in enumerate(
        f"{theme} {goal}"
        for theme in ["Harvest", "Lantern", "Comet", "Tidal", "Ember", "Meadow"]
        for goal in ["Launch", "Winback", "Signup"]
    )
]
_CREATIVES = [
    {
        "id": f"cr-{400 + n}",
        "campaign_id": _pick(_CAMPAIGNS)["id"],
        "format": _pick(["banner", "carousel", "clip"]),
        "review": {"state": _pick(["approved", "approved", "pending"])},
    }
    for n in range(26)
]
_PERFORMANCE = {
    month: [
        {
            "campaign_id": campaign["id"],
            "clicks": _int(200, 9000),
            "conversions": _int(0, 3) and _int(5, 180),
            "spend_cents": campaign["daily_budget_cents"] * _int(8, 28) + _int(0, 99),
        }
        for campaign in _CAMPAIGNS
    ]
    for month in ["2026-08", "2026-09"]
}


def list_campaigns(status: CampaignStatus | None = None) -> list[Campaign]:
    """List ad campaigns. Budgets are in US cents."""
    return _where(_CAMPAIGNS, status=status)


def get_campaign(campaign_id: str) -> Campaign:
    """Get a campaign by id, such as cmp-20"""
    return _one(_CAMPAIGNS, "id", campaign_id)


def list_creatives(campaign_id: str | None = None) -> dict:
    """List ad creatives and their review state"""
    rows = _where(_CREATIVES, campaign_id=campaign_id)
    return {"elements": rows, "paging": {"total": len(rows)}}


def get_performance(month: str) -> dict:
    """Clicks, conversions and spend for a month (YYYY-MM), one row per campaign"""
    return {"month": month, "currency": "USD", "rows": _PERFORMANCE.get(month, [])}


def pause_campaign(campaign_id: str) -> dict:
    """Pause an active campaign"""
    return {"ok": True}


def set_daily_budget(campaign_id: str, amount_cents: int) -> dict:
    """Set a campaign's daily budget"""
    return {"ok": True}


def reject_creative(creative_id: str, reason: str) -> dict:
    """Reject a creative in review"""
    return {"ok": True}
