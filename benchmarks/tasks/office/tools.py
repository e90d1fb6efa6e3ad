"""A made-up helpdesk, billing system and CI service. The changing tools change nothing."""

from typing import Literal, TypedDict


def _find(rows, wanted):
    for row in rows:
        if row["id"] == wanted:
            return row
    raise LookupError(f"404 Not Found: {wanted!r}")


def _matching(rows, **filters):
    given = {field: value for field, value in filters.items() if value is not None}
    return [row for row in rows if given.items() <= row.items()]


def _page(rows):
    return {"data": rows, "has_more": False, "total": len(rows)}


def _time(short):
    return short and f"2025-{short.replace(' ', 'T')}:00Z"


# Helpdesk

TicketStatus = Literal["new", "open", "pending", "solved", "closed"]
Priority = Literal["low", "normal", "high", "urgent"]


class Satisfaction(TypedDict):
    score: int
    out_of: int


class Ticket(TypedDict):
    id: int
    subject: str
    status: TicketStatus
    priority: Priority
    channel: str
    customer_id: int
    assignee_id: int | None
    tags: list[str]
    created_at: str
    first_reply_seconds: int | None
    satisfaction: Satisfaction | None


class TicketPage(TypedDict):
    data: list[Ticket]
    has_more: bool
    total: int


_CUSTOMERS = [
    {
        "id": id,
        "name": name,
        "tier": tier,
        "country": country,
        "primary_contact": {"name": who, "email": f"{who.split()[0].lower()}@{domain}.example"},
    }
    for id, name, tier, country, who, domain in [
        (301, "Brightwater Labs", "enterprise", "US", "Nora Quill", "brightwater"),
        (302, "Kestrel Freight", "business", "DE", "Jonas Brandt", "kestrel"),
        (303, "Mossbank Dental", "free", "GB", "Fay Hollis", "mossbank"),
        (304, "Orbital Foods", "enterprise", "FR", "Luc Marchand", "orbital"),
        (305, "Pinecrest Media", "business", "US", "Tess Okoro", "pinecrest"),
        (306, "Quarry & Sons", "free", "IE", "Colm Quarry", "quarry"),
        (307, "Redfern Legal", "business", "GB", "Ada Redfern", "redfern"),
        (308, "Solvang Energy", "enterprise", "DK", "Mette Holm", "solvang"),
        (309, "Tidewell Clinics", "business", "US", "Omar Sayed", "tidewell"),
        (310, "Umber Studio", "free", "DE", "Lene Vogt", "umber"),
        (311, "Vantor Robotics", "enterprise", "JP", "Aki Mori", "vantor"),
        (312, "Wrenfield Travel", "business", "AU", "Gil Parry", "wrenfield"),
    ]
]
_AGENTS = [
    {"id": id, "name": name, "group": group, "active": active, "languages": languages.split()}
    for id, name, group, active, languages in [
        (41, "Priya Raman", "tier1", True, "en ta"),
        (42, "Marco Bellini", "tier2", True, "en it"),
        (43, "Hannah Weiss", "tier1", True, "en de"),
        (44, "Devon Clarke", "escalations", True, "en"),
        (45, "Sofia Duarte", "tier2", True, "en pt es"),
        (46, "Kenji Abe", "tier2", False, "en ja"),
        (47, "Amara Nwosu", "escalations", True, "en fr"),
        (48, "Felix Roth", "tier1", False, "de"),
        (49, "Ines Calvo", "tier1", True, "es en"),
        (50, "Tomas Lind", "tier2", True, "en sv de"),
        (51, "Yara Haddad", "tier1", True, "en ar fr"),
        (52, "Owen Pryce", "escalations", True, "en"),
    ]
]
_SUBJECTS = [
    ("SAML login loops back to start", "sso login"),
    ("Charged twice in August", "billing refund"),
    ("CSV export drops the last row", "export bug"),
    ("How do I add a teammate?", ""),
    ("Webhooks arrive out of order", "api bug"),
    ("VAT number missing on receipt", "billing"),
    ("Dark mode, please", "feature"),
    ("SCIM sync removed our admins", "sso bug"),
    ("Rate limit lower than documented", "api"),
    ("Reset mail never arrives", "login"),
    ("Dashboard blank in Safari", "bug"),
    ("Move our data to the EU region", "compliance"),
    ("Refund for unused seats", "billing refund"),
    ("Okta groups are not mapped", "sso"),
    ("PDF export times out", "export bug"),
    ("Need a signed DPA", "compliance"),
    ("API keys revoked overnight", "api"),
    ("Cannot change the card on file", "billing"),
    ("Locked out after 2FA reset", "login"),
    ("Scheduled exports to S3", "export feature"),
    ("All users get 403 through SSO", "sso login"),
    ("Search ignores accents", "bug"),
]
_TICKETS = [
    {
        "id": id,
        "subject": subject,
        "status": status,
        "priority": priority,
        "channel": channel,
        "customer_id": customer,
        "assignee_id": agent,
        "tags": tags.split(),
        "created_at": _time(at),
        "first_reply_seconds": reply,
        "satisfaction": score and {"score": score, "out_of": 5},
    }
    for (id, status, priority, channel, customer, agent, at, reply, score), (subject, tags) in zip(
        [
            (7001, "closed", "urgent", "email", 301, 44, "08-19 08:12", 420, 5),
            (7002, "closed", "normal", "email", 305, 41, "08-27 14:40", 5400, 2),
            (7003, "solved", "high", "web", 302, 42, "09-01 09:05", 1860, 4),
            (7004, "closed", "low", "chat", 303, 43, "09-03 16:21", 120, 5),
            (7005, "open", "high", "web", 304, 45, "09-08 11:47", 2700, None),
            (7006, "solved", "normal", "email", 307, 41, "09-11 07:33", 9000, None),
            (7007, "pending", "low", "web", 310, 43, "09-15 19:02", 30600, None),
            (7008, "solved", "urgent", "phone", 308, 47, "09-18 06:55", 180, 3),
            (7009, "pending", "normal", "email", 311, 46, "09-22 02:18", 14400, None),
            (7010, "solved", "normal", "chat", 306, 49, "09-25 13:09", 300, 4),
            (7011, "open", "normal", "chat", 305, 42, "09-30 21:44", 240, None),
            (7012, "open", "high", "email", 304, 47, "10-01 10:30", 3900, None),
            (7013, "pending", "normal", "email", 309, 41, "10-03 15:16", 7200, None),
            (7014, "open", "high", "web", 301, 42, "10-06 12:01", 1500, None),
            (7015, "solved", "high", "chat", 302, 45, "10-07 08:48", 540, 1),
            (7016, "new", "normal", "email", 308, None, "10-09 09:27", None, None),
            (7017, "open", "urgent", "phone", 301, 44, "10-10 05:39", 60, None),
            (7018, "new", "high", "web", 307, None, "10-13 17:52", None, None),
            (7019, "open", "urgent", "chat", 309, None, "10-14 20:14", 600, None),
            (7020, "new", "low", "web", 305, None, "10-15 11:11", None, None),
            (7021, "new", "urgent", "email", 311, None, "10-16 01:26", None, None),
            (7022, "open", "low", "web", 302, 50, "10-16 14:58", 4500, None),
        ],
        _SUBJECTS,
        strict=True,
    )
]
_COMMENTS = [
    {"id": id, "ticket_id": ticket, "author": {"role": role}, "public": public, "body": body}
    for id, (ticket, role, public, body) in enumerate(
        [
            (7001, "agent", True, "Your IdP certificate had expired."),
            (7001, "customer", True, "Rotated it, all good."),
            (7003, "agent", True, "Fixed in this morning's release."),
            (7005, "customer", True, "It happened again at noon."),
            (7005, "agent", False, "Probably the retry queue."),
            (7005, "agent", True, "Could you send two event ids?"),
            (7005, "customer", True, "Attached."),
            (7005, "agent", False, "Reproduced, passed to the platform team."),
            (7012, "agent", False, "Needs approval from legal."),
            (7013, "agent", True, "Which seats should we remove?"),
            (7014, "agent", True, "Please share the group claim."),
            (7017, "agent", False, "The leak scanner revoked them."),
            (7017, "customer", True, "Our production is down."),
        ],
        start=90001,
    )
]


def list_tickets(
    status: TicketStatus | None = None,
    priority: Priority | None = None,
    assignee_id: int | None = None,
) -> TicketPage:
    """List support tickets"""
    return _page(_matching(_TICKETS, status=status, priority=priority, assignee_id=assignee_id))


def get_ticket(ticket_id: int) -> Ticket:
    """Show one ticket"""
    return _find(_TICKETS, ticket_id)


def list_comments(ticket_id: int) -> dict:
    """The conversation on a ticket. Comments that are not public are internal notes."""
    _find(_TICKETS, ticket_id)
    comments = _matching(_COMMENTS, ticket_id=ticket_id)
    return {"comments": comments, "count": len(comments), "next_page": None}


def list_customers(tier: Literal["free", "business", "enterprise"] | None = None) -> dict:
    """List customer organizations"""
    return _page(_matching(_CUSTOMERS, tier=tier))


def list_agents(group: str | None = None) -> list[dict]:
    """List the support staff"""
    return _matching(_AGENTS, group=group)


def assign_ticket(ticket_id: int, agent_id: int) -> dict:
    """Make an agent the assignee of a ticket"""
    return {"id": ticket_id, "assignee_id": agent_id}


def set_ticket_status(ticket_id: int, status: TicketStatus) -> dict:
    """Move a ticket to another status"""
    return {"id": ticket_id, "status": status}


def add_ticket_tag(ticket_id: int, tag: str) -> dict:
    """Add a tag to a ticket"""
    return {"id": ticket_id, "added": tag}


# Billing

SubscriptionStatus = Literal["trialing", "active", "past_due", "canceled"]
InvoiceStatus = Literal["draft", "open", "paid", "void"]


class Plan(TypedDict):
    code: str
    interval: Literal["month", "year"]
    seat_price_cents: int


class Subscription(TypedDict):
    id: str
    account_id: str
    status: SubscriptionStatus
    plan: Plan
    seats: int
    started_on: str
    canceled_on: str | None
    coupon: str | None


_ACCOUNTS = [
    {
        "id": f"acct_{number}",
        "name": name,
        "billing_email": f"ap@{name.split()[0].lower()}.example",
        "address": {"city": city, "country": country},
        "tax_id": tax_id,
    }
    for number, name, city, country, tax_id in [
        (11, "Alder Analytics", "Denver", "US", None),
        (12, "Bluefin Games", "Hamburg", "DE", "DE811000012"),
        (13, "Copperline Audio", "Leeds", "GB", "GB220000013"),
        (14, "Driftwood Hotels", "Miami", "US", None),
        (15, "Elmstead Capital", "London", "GB", None),
        (16, "Foxglove Bio", "Toronto", "CA", "CA770000016"),
        (17, "Granite Works", "Munich", "DE", None),
        (18, "Halcyon Air", "Seattle", "US", "US940000018"),
        (19, "Inkwell Press", "Ottawa", "CA", None),
        (20, "Juniper Health", "Boston", "US", "US040000020"),
        (21, "Kiln Ceramics", "Bremen", "DE", "DE811000021"),
        (22, "Lanternfish AI", "Austin", "US", None),
    ]
]
_PLANS = {
    (code, interval): {"code": code, "interval": interval, "seat_price_cents": cents}
    for code, interval, cents in [
        ("starter", "month", 900),
        ("team", "month", 2450),
        ("team", "year", 24500),
        ("scale", "month", 4900),
        ("scale", "year", 49000),
    ]
}
_SUBSCRIPTIONS = [
    {
        "id": f"sub_{number}",
        "account_id": f"acct_{account}",
        "status": status,
        "plan": _PLANS[plan, interval],
        "seats": seats,
        "started_on": started,
        "canceled_on": canceled,
        "coupon": coupon,
    }
    for number, account, status, plan, interval, seats, started, canceled, coupon in [
        (501, 11, "canceled", "starter", "month", 4, "2024-02-01", "2024-11-30", None),
        (502, 12, "active", "scale", "year", 40, "2024-04-15", None, None),
        (503, 13, "past_due", "team", "month", 7, "2024-06-03", None, None),
        (504, 14, "active", "team", "month", 25, "2024-08-20", None, None),
        (505, 15, "active", "scale", "month", 18, "2024-10-07", None, None),
        (506, 11, "active", "team", "month", 11, "2024-12-01", None, None),
        (507, 16, "active", "team", "year", 30, "2025-01-13", None, "LAUNCH10"),
        (508, 17, "canceled", "team", "month", 9, "2025-02-10", "2025-07-09", None),
        (509, 18, "active", "scale", "year", 65, "2025-03-24", None, None),
        (510, 19, "active", "starter", "month", 3, "2025-05-05", None, None),
        (511, 20, "past_due", "scale", "month", 14, "2025-06-16", None, None),
        (512, 21, "canceled", "starter", "month", 2, "2025-07-01", "2025-08-31", "LAUNCH10"),
        (513, 22, "trialing", "team", "month", 6, "2025-09-22", None, "FOUNDERS"),
        (514, 17, "trialing", "starter", "month", 5, "2025-09-29", None, None),
    ]
]
_INVOICES = [
    {
        "id": f"inv_{number}",
        "account_id": _find(_SUBSCRIPTIONS, f"sub_{subscription}")["account_id"],
        "subscription_id": f"sub_{subscription}",
        "status": status,
        "currency": "usd",
        "total_cents": cents,
        "issued_on": f"2025-{issued}",
        "due_on": f"2025-{due}",
        "paid_on": paid and f"2025-{paid}",
        "attempt_count": attempts,
    }
    for number, subscription, status, cents, issued, due, paid, attempts in [
        (8801, 507, "paid", 661500, "01-13", "02-12", "01-20", 1),
        (8802, 509, "paid", 3185000, "03-24", "04-23", "04-28", 1),
        (8803, 502, "paid", 1960000, "04-15", "05-15", "05-02", 1),
        (8804, 508, "void", 22050, "07-10", "07-24", None, 0),
        (8805, 511, "paid", 68600, "07-16", "07-30", "08-04", 3),
        (8806, 504, "paid", 61250, "07-20", "08-03", "07-21", 1),
        (8807, 506, "paid", 26950, "08-01", "08-15", "08-01", 1),
        (8808, 503, "open", 17150, "08-03", "08-17", None, 4),
        (8809, 510, "paid", 2700, "08-05", "08-19", "08-06", 1),
        (8810, 505, "paid", 88200, "08-07", "08-21", "08-25", 2),
        (8811, 511, "open", 68600, "08-16", "08-30", None, 3),
        (8812, 504, "paid", 61250, "08-20", "09-03", "09-02", 2),
        (8813, 506, "paid", 26950, "09-01", "09-15", "09-01", 1),
        (8814, 503, "open", 17150, "09-03", "09-17", None, 2),
        (8815, 510, "paid", 2700, "09-05", "09-19", "09-05", 1),
        (8816, 505, "open", 88200, "09-07", "09-21", None, 1),
        (8817, 511, "open", 68600, "09-16", "09-30", None, 1),
        (8818, 504, "open", 61250, "09-20", "10-04", None, 0),
        (8819, 506, "draft", 26950, "10-01", "10-15", None, 0),
        (8820, 503, "draft", 17150, "10-03", "10-17", None, 0),
    ]
]
_CARDS = [
    {
        "id": f"pm_{number}",
        "account_id": f"acct_{account}",
        "is_default": default,
        "card": {"brand": brand, "last4": last4, "exp_month": month, "exp_year": year},
    }
    for number, account, default, brand, last4, month, year in [
        (61, 11, True, "visa", "4417", 3, 2027),
        (62, 12, True, "mastercard", "9052", 11, 2026),
        (63, 13, True, "visa", "1186", 7, 2025),
        (64, 14, False, "visa", "7730", 1, 2026),
        (65, 14, True, "amex", "3009", 9, 2028),
        (66, 15, True, "mastercard", "6241", 5, 2027),
        (67, 16, True, "visa", "8875", 12, 2026),
        (68, 18, True, "amex", "2068", 4, 2029),
        (69, 19, True, "visa", "5503", 8, 2026),
        (70, 20, True, "mastercard", "7394", 6, 2025),
        (71, 20, False, "visa", "1620", 2, 2028),
        (72, 21, True, "visa", "9948", 10, 2027),
    ]
]


def list_accounts() -> dict:
    """List the accounts that we bill"""
    return _page(_ACCOUNTS)


def list_subscriptions(
    status: SubscriptionStatus | None = None, account_id: str | None = None
) -> list[Subscription]:
    """List subscriptions. Each interval costs the seats times the plan's seat price."""
    return _matching(_SUBSCRIPTIONS, status=status, account_id=account_id)


def list_invoices(status: InvoiceStatus | None = None, account_id: str | None = None) -> dict:
    """List invoices. An open invoice has been sent and awaits payment."""
    return _page(_matching(_INVOICES, status=status, account_id=account_id))


def get_invoice(invoice_id: str) -> dict:
    """Retrieve an invoice, such as inv_8801"""
    return _find(_INVOICES, invoice_id)


def list_payment_methods(account_id: str) -> dict:
    """The cards that an account has on file"""
    _find(_ACCOUNTS, account_id)
    return _page(_matching(_CARDS, account_id=account_id))


def cancel_subscription(subscription_id: str) -> dict:
    """Cancel a subscription at once"""
    return {"id": subscription_id, "status": "canceled"}


def void_invoice(invoice_id: str) -> dict:
    """Void an unpaid invoice. No money moves."""
    return {"id": invoice_id, "status": "void"}


def send_invoice_reminder(invoice_id: str) -> dict:
    """Email the account a reminder to pay an invoice"""
    return {"id": invoice_id, "sent": True}


# CI pipelines and deployments

RunStatus = Literal["queued", "running", "success", "failed", "canceled"]


class Job(TypedDict):
    id: int
    run_id: int
    name: str
    status: str
    runner: str
    exit_code: int | None


class Deployment(TypedDict):
    id: str
    project_id: int
    run_id: int
    environment: str
    version: str
    state: Literal["live", "superseded", "rolled_back"]
    approved_by: str | None
    deployed_at: str


class DeploymentPage(TypedDict):
    items: list[Deployment]
    next_cursor: str | None


_PROJECTS = [
    {"id": id, "name": name, "owner": {"team": team}, "topics": topics.split(), "locked": locked}
    for id, name, team, topics, locked in [
        (1, "checkout-api", "payments", "go pci", False),
        (2, "web-app", "frontend", "typescript react", False),
        (3, "auth-service", "platform", "go", False),
        (4, "search-indexer", "data", "python", False),
        (5, "mobile-bff", "frontend", "typescript", False),
        (6, "ledger", "payments", "java pci", True),
        (7, "notifier", "platform", "python", False),
        (8, "docs-site", "frontend", "static", False),
        (9, "etl-jobs", "data", "python spark", False),
        (10, "image-proxy", "platform", "rust", False),
        (11, "admin-console", "frontend", "typescript react", True),
        (12, "fraud-scorer", "payments", "python pci", False),
    ]
]
_RUNS = [
    {
        "id": id,
        "project_id": project,
        "branch": branch,
        "status": status,
        "trigger": trigger,
        "commit": {"sha": sha, "author": author},
        "created_at": _time(at),
        "duration_ms": seconds and seconds * 1000,
    }
    for id, project, branch, status, trigger, sha, author, at, seconds in [
        (4101, 1, "main", "success", "push", "a41c9e0", "mina", "11-03 09:14", 412),
        (4102, 2, "main", "success", "push", "7be02d4", "theo", "11-03 13:40", 655),
        (4103, 3, "fix/token-ttl", "failed", "pull_request", "c90f3b1", "raj", "11-04 10:02", 138),
        (4104, 9, "main", "failed", "schedule", "15d8a7c", "lotte", "11-05 02:00", 1820),
        (4105, 3, "main", "success", "push", "e6274fa", "raj", "11-05 15:27", 301),
        (4106, 2, "feat/cart", "failed", "pull_request", "3f5b8c2", "theo", "11-06 11:51", 590),
        (4107, 4, "main", "success", "push", "b08e1d9", "lotte", "11-07 08:36", 947),
        (4108, 1, "main", "failed", "push", "92ac457", "jules", "11-10 09:58", 276),
        (4109, 1, "main", "success", "push", "d7130eb", "mina", "11-10 12:22", 433),
        (4110, 6, "main", "success", "manual", "5c6fa28", "jules", "11-11 16:05", 1204),
        (4111, 2, "feat/cart", "canceled", "pull_request", "08b4e7d", "theo", "11-12 10:19", 45),
        (4112, 9, "main", "success", "schedule", "15d8a7c", "lotte", "11-13 02:00", 2310),
        (4113, 2, "main", "failed", "push", "f1e9c36", "theo", "11-13 14:47", 702),
        (4114, 7, "main", "success", "push", "6a2d05b", "raj", "11-14 09:09", 188),
        (4115, 2, "main", "success", "push", "cb7741e", "noor", "11-17 11:33", 671),
        (4116, 5, "feat/push", "failed", "pull_request", "2e80f9a", "noor", "11-18 15:12", 224),
        (4117, 12, "main", "failed", "push", "84d3b6f", "mina", "11-19 10:45", 519),
        (4118, 2, "feat/cart", "running", "pull_request", "4d19ac8", "theo", "11-20 09:30", None),
        (4119, 1, "main", "running", "push", "ae5c702", "jules", "11-20 09:34", None),
        (4120, 5, "feat/push", "queued", "pull_request", "70f6d13", "noor", "11-20 09:36", None),
        (4121, 3, "main", "queued", "push", "39ba8e5", "raj", "11-20 09:37", None),
        (4122, 10, "deps/tokio", "queued", "pull_request", "dc04f61", "raj", "11-20 09:41", None),
    ]
]
_JOBS = [
    {"id": id, "run_id": run, "name": name, "status": status, "runner": runner, "exit_code": code}
    for id, (run, name, status, runner, code) in enumerate(
        [
            (4101, "unit", "success", "linux-small", 0),
            (4101, "package", "success", "linux-large", 0),
            (4103, "lint", "failed", "linux-small", 1),
            (4104, "backfill", "failed", "linux-large", 137),
            (4106, "unit", "success", "linux-small", 0),
            (4106, "e2e", "failed", "linux-large", 1),
            (4108, "unit", "failed", "linux-small", 2),
            (4113, "lint", "success", "linux-small", 0),
            (4113, "typecheck", "failed", "linux-small", 2),
            (4113, "unit", "success", "linux-small", 0),
            (4113, "e2e", "failed", "linux-large", 1),
            (4113, "package", "skipped", "linux-large", None),
            (4116, "contract", "failed", "linux-small", 1),
            (4117, "unit", "failed", "linux-large", 1),
            (4118, "e2e", "running", "linux-large", None),
            (4119, "unit", "running", "linux-small", None),
        ],
        start=66001,
    )
]
_DEPLOYMENTS = [
    {
        "id": f"dep-{number}",
        "project_id": _find(_RUNS, run)["project_id"],
        "run_id": run,
        "environment": environment,
        "version": version,
        "state": state,
        "approved_by": approver,
        "deployed_at": _time(at),
    }
    for number, run, environment, version, state, approver, at in [
        (210, 4101, "staging", "3.8.0", "superseded", None, "11-03 09:30"),
        (211, 4101, "production", "3.8.0", "live", "jules", "11-03 14:10"),
        (212, 4102, "staging", "12.1.4", "superseded", None, "11-03 14:20"),
        (213, 4102, "production", "12.1.4", "superseded", "noor", "11-04 09:00"),
        (214, 4105, "staging", "2.0.7", "live", None, "11-05 15:40"),
        (215, 4105, "production", "2.0.7", "live", None, "11-05 17:55"),
        (216, 4107, "staging", "0.14.2", "live", None, "11-07 09:05"),
        (217, 4109, "staging", "3.9.0", "live", None, "11-10 12:40"),
        (218, 4109, "production", "3.9.0", "rolled_back", "jules", "11-11 10:15"),
        (219, 4110, "production", "5.2.1", "live", "mina", "11-12 08:00"),
        (220, 4114, "production", "1.6.3", "rolled_back", None, "11-14 09:25"),
        (221, 4115, "staging", "12.2.0", "live", None, "11-17 11:50"),
        (222, 4115, "production", "12.2.0", "live", "theo", "11-18 10:30"),
    ]
]


def list_projects() -> list[dict]:
    """List the repositories that have a pipeline"""
    return _PROJECTS


def list_runs(
    project_id: int | None = None, status: RunStatus | None = None, branch: str | None = None
) -> dict:
    """List pipeline runs, newest first"""
    runs = _matching(_RUNS[::-1], project_id=project_id, status=status, branch=branch)
    return {"total_count": len(runs), "runs": runs}


def get_run(run_id: int) -> dict:
    """Get a pipeline run"""
    return _find(_RUNS, run_id)


def list_jobs(run_id: int) -> list[Job]:
    """List the jobs of a pipeline run"""
    _find(_RUNS, run_id)
    return _matching(_JOBS, run_id=run_id)


def list_deployments(
    environment: Literal["staging", "production"] | None = None, project_id: int | None = None
) -> DeploymentPage:
    """List deployments"""
    items = _matching(_DEPLOYMENTS, environment=environment, project_id=project_id)
    return {"items": items, "next_cursor": None}


def retry_run(run_id: int) -> dict:
    """Run a finished pipeline run again"""
    return {"id": run_id, "status": "queued"}


def cancel_run(run_id: int) -> dict:
    """Cancel a queued or running pipeline run"""
    return {"id": run_id, "status": "canceled"}


def lock_project(project_id: int) -> dict:
    """Freeze a project, so that nothing more is deployed from it"""
    return {"id": project_id, "locked": True}
