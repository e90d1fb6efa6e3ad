"""Three made-up systems. The changing tools change nothing."""

from typing import Literal, TypedDict


def _find(rows, wanted):
    for row in rows:
        if row["id"] == wanted:
            return row
    raise LookupError(f"404 Not Found: {wanted!r}")


def _matching(rows, **filters):
    given = {field: value for field, value in filters.items() if value is not None}
    return [row for row in rows if given.items() <= row.items()]


# Applicant tracking

Stage = Literal["applied", "screen", "onsite", "offer", "hired", "rejected"]


class SalaryBand(TypedDict):
    min: int
    max: int
    currency: str


class Opening(TypedDict):
    id: str
    title: str
    department: str
    state: Literal["open", "paused", "closed"]
    remote: bool
    salary_band: SalaryBand


class Offer(TypedDict):
    id: str
    candidate_id: int
    base_salary: int
    signing_bonus: int | None
    outcome: Literal["pending", "accepted", "declined", "rescinded"]
    sent_on: str


_OPENINGS = [
    {
        "id": f"REQ-{number}",
        "title": title,
        "department": department,
        "state": state,
        "remote": remote,
        "salary_band": {"min": low * 1000, "max": high * 1000, "currency": "EUR"},
    }
    for number, title, department, state, remote, low, high in [
        (31, "Backend Engineer", "Engineering", "open", True, 70, 95),
        (32, "Staff Engineer", "Engineering", "open", True, 110, 140),
        (33, "Product Designer", "Design", "open", False, 60, 82),
        (34, "Data Scientist", "Data", "open", True, 75, 105),
        (35, "Account Executive", "Sales", "closed", False, 50, 72),
        (36, "Android Developer", "Engineering", "paused", True, 68, 90),
        (37, "Engineering Manager", "Engineering", "open", False, 105, 130),
        (38, "UX Researcher", "Design", "paused", True, 58, 76),
        (39, "Analytics Lead", "Data", "closed", True, 90, 118),
        (40, "Solutions Architect", "Sales", "open", True, 85, 112),
        (41, "QA Analyst", "Engineering", "closed", False, 48, 64),
        (42, "Technical Writer", "Design", "open", True, 52, 69),
    ]
]
_CANDIDATES = [
    {
        "id": id,
        "name": {"first": name.split()[0], "last": name.split()[1]},
        "email": name.lower().replace(" ", ".") + "@mail.example",
        "opening_id": f"REQ-{opening}",
        "stage": stage,
        "source": source,
        "skills": skills.split(),
        "years_experience": years,
        "applied_on": f"2025-{applied}",
    }
    for id, name, opening, stage, source, skills, years, applied in [
        (901, "Ilse Vermeer", 35, "hired", "agency", "salesforce", 6, "01-09"),
        (902, "Bao Tran", 39, "hired", "referral", "sql python", 9, "01-21"),
        (903, "Ruben Achterberg", 31, "rejected", "linkedin", "java", 2, "02-04"),
        (904, "Zofia Kaminska", 41, "hired", "website", "cypress", 4, "02-12"),
        (905, "Emeka Obi", 32, "rejected", "agency", "go kafka", 14, "02-26"),
        (906, "Greta Sandvik", 31, "offer", "referral", "go postgres", 7, "03-03"),
        (907, "Farid Nasser", 34, "offer", "linkedin", "python pytorch", 5, "03-11"),
        (908, "Maeve Doyle", 33, "onsite", "website", "figma", 8, "03-18"),
        (909, "Santi Ibarra", 31, "onsite", "linkedin", "python postgres", 3, "03-27"),
        (910, "Wen Zhao", 32, "onsite", "referral", "rust go", 16, "03-31"),
        (911, "Petra Novak", 37, "offer", "linkedin", "java hiring", 12, "04-02"),
        (912, "Idris Bello", 34, "screen", "website", "python sql", 1, "04-08"),
        (913, "Lucia Ferraro", 31, "screen", "linkedin", "rust postgres", 6, "04-14"),
        (914, "Anton Reiter", 36, "rejected", "website", "kotlin", None, "04-17"),
        (915, "Niamh Byrne", 33, "screen", "linkedin", "figma css", 4, "04-23"),
        (916, "Kofi Mensah", 31, "applied", "website", "python go", 10, "04-30"),
        (917, "Elin Forsberg", 36, "applied", "linkedin", "kotlin java", 5, "05-05"),
        (918, "Davit Lomidze", 34, "applied", "referral", "r sql", None, "05-07"),
        (919, "Rosa Pinto", 36, "applied", "agency", "kotlin", 3, "05-12"),
        (920, "Hugo Lemaire", 32, "applied", "linkedin", "go kafka", 11, "05-15"),
    ]
]
_INTERVIEWS = [
    {
        "id": id,
        "candidate_id": candidate,
        "kind": kind,
        "interviewer": interviewer,
        "starts_at": f"2025-{day}T{hour:02}:00:00Z",
        "scorecard": rating and {"rating": rating, "recommend": rating >= 3},
    }
    for id, (candidate, kind, interviewer, day, hour, rating) in enumerate(
        [
            (903, "phone", "carys", "02-11", 10, 1),
            (905, "system_design", "mateo", "03-12", 14, 3),
            (906, "phone", "carys", "03-10", 9, 4),
            (906, "coding", "yusuf", "03-19", 13, 3),
            (906, "system_design", "mateo", "03-19", 15, 4),
            (906, "values", "britt", "03-20", 11, 2),
            (907, "coding", "yusuf", "04-01", 10, 4),
            (908, "portfolio", "britt", "04-09", 14, 3),
            (909, "coding", "yusuf", "04-15", 16, 2),
            (910, "phone", "carys", "04-07", 9, 4),
            (910, "coding", "yusuf", "05-13", 10, None),
            (910, "system_design", "mateo", "05-13", 13, None),
            (911, "values", "britt", "04-22", 11, 4),
            (913, "phone", "carys", "05-16", 9, None),
        ],
        start=5501,
    )
]
_OFFERS = [
    {
        "id": f"OF-{number}",
        "candidate_id": candidate,
        "base_salary": base,
        "signing_bonus": bonus,
        "outcome": outcome,
        "sent_on": f"2025-{sent}",
    }
    for number, candidate, base, bonus, outcome, sent in [
        (71, 901, 58000, None, "declined", "02-03"),
        (72, 901, 64000, 3000, "accepted", "02-10"),
        (73, 902, 101000, None, "declined", "02-24"),
        (74, 902, 109000, 8000, "accepted", "03-04"),
        (75, 904, 55000, None, "accepted", "03-14"),
        (76, 905, 121000, None, "declined", "03-21"),
        (77, 905, 133000, 10000, "rescinded", "03-28"),
        (78, 906, 84000, None, "declined", "04-04"),
        (79, 906, 91000, 4000, "pending", "04-25"),
        (80, 907, 88000, None, "pending", "04-29"),
        (81, 911, 115000, None, "declined", "05-02"),
        (82, 911, 126000, 6000, "pending", "05-09"),
    ]
]


def list_openings(
    state: Literal["open", "paused", "closed"] | None = None, department: str | None = None
) -> list[Opening]:
    """List job requisitions"""
    return _matching(_OPENINGS, state=state, department=department)


def search_candidates(stage: Stage | None = None, opening_id: str | None = None) -> dict:
    """Find candidates. With no filter, all are returned."""
    found = _matching(_CANDIDATES, stage=stage, opening_id=opening_id)
    return {"success": True, "results": found, "more_data_available": False}


def get_candidate(candidate_id: int) -> dict:
    """Fetch a candidate's profile"""
    return _find(_CANDIDATES, candidate_id)


def list_interviews(candidate_id: int) -> list[dict]:
    """A candidate's interviews. The scorecard is null until feedback is submitted."""
    _find(_CANDIDATES, candidate_id)
    return _matching(_INTERVIEWS, candidate_id=candidate_id)


def list_offers(candidate_id: int | None = None) -> list[Offer]:
    """List job offers, with amounts in whole euros"""
    return _matching(_OFFERS, candidate_id=candidate_id)


def move_candidate(candidate_id: int, stage: Literal["screen", "onsite", "offer", "hired"]) -> dict:
    """Move a candidate to a stage of the hiring process"""
    return {"id": candidate_id, "stage": stage}


def reject_candidate(candidate_id: int) -> dict:
    """Reject a candidate"""
    return {"id": candidate_id, "stage": "rejected"}


def close_opening(opening_id: str) -> dict:
    """Close a requisition and take its posting down"""
    return {"id": opening_id, "state": "closed"}


# Domains, DNS and certificates


class Certificate(TypedDict):
    id: str
    zone_id: str
    hosts: list[str]
    issuer: str
    key_type: Literal["rsa", "ecdsa"]
    status: Literal["valid", "expired", "revoked"]
    not_after: str


class CertificateList(TypedDict):
    certificates: list[Certificate]
    next_token: str | None


_ZONES = [
    {
        "id": f"z{number}",
        "name": f"{name}.example",
        "status": status,
        "dnssec": dnssec,
        "registration": {
            "registrar": registrar,
            "expires_on": expires,
            "auto_renew": renew,
            "yearly_fee_cents": fee,
        },
        "monthly_queries": queries,
    }
    for number, name, status, dnssec, registrar, expires, renew, fee, queries in [
        (101, "larkspur", "active", True, "Namewell", "2028-03-14", True, 1450, 48200000),
        (102, "larkcdn", "active", False, "Namewell", "2027-01-09", True, 1450, 91500000),
        (103, "getlark", "active", False, "Domainery", "2026-05-22", False, 1899, 730000),
        (104, "larkmail", "active", True, "Regista", "2026-08-30", True, 1200, 5600000),
        (105, "larkspurr", "parked", False, "Domainery", "2026-02-17", True, 999, 1200),
        (106, "larkstatus", "active", True, "Regista", "2026-11-03", False, 3500, 2100000),
        (107, "larkconf", "parked", False, "Domainery", "2026-04-01", False, 2400, 8400),
        (108, "larkdocs", "active", False, "Namewell", "2027-06-25", True, 1450, 3900000),
        (109, "trylark", "parked", False, "Namewell", "2027-09-12", True, 1650, 310),
        (110, "larklabs", "pending", False, "Regista", "2027-12-05", False, 4200, 0),
        (111, "larkpay", "active", True, "Namewell", "2029-07-19", True, 5900, 12700000),
        (112, "oldlark", "parked", False, "Domainery", "2026-10-08", True, 1100, 15600),
    ]
]
_RECORDS = [
    {
        "id": f"rec_{number}",
        "zone_id": f"z{zone}",
        "type": kind,
        "name": f"{label}.{_find(_ZONES, f'z{zone}')['name']}".lstrip("."),
        "content": content,
        "ttl": ttl,
        "priority": priority,
    }
    for number, zone, kind, label, content, ttl, priority in [
        (2001, 101, "A", "", "192.0.2.10", 300, None),
        (2002, 101, "A", "api", "192.0.2.11", 60, None),
        (2003, 101, "A", "vpn", "198.51.100.7", 3600, None),
        (2004, 101, "AAAA", "", "2001:db8::10", 300, None),
        (2005, 101, "CNAME", "www", "larkspur.example", 7200, None),
        (2006, 101, "CNAME", "blog", "pages.hosting.example", 600, None),
        (2007, 101, "MX", "", "mx1.larkmail.example", 86400, 10),
        (2008, 101, "TXT", "", "v=spf1 mx -all", 3600, None),
        (2009, 101, "A", "legacy", "198.51.100.9", 14400, None),
        (2010, 102, "A", "edge", "203.0.113.20", 60, None),
        (2011, 102, "CNAME", "img", "edge.larkcdn.example", 300, None),
        (2012, 103, "A", "", "192.0.2.10", 3600, None),
        (2013, 103, "CNAME", "promo", "landing.hosting.example", 3600, None),
        (2014, 103, "CNAME", "www", "getlark.example", 3600, None),
        (2015, 104, "MX", "", "mx1.larkmail.example", 3600, 10),
        (2016, 104, "MX", "", "mx2.larkmail.example", 3600, 20),
        (2017, 104, "A", "mx1", "203.0.113.25", 3600, None),
        (2018, 104, "A", "mx2", "203.0.113.26", 3600, None),
        (2019, 106, "A", "", "203.0.113.80", 120, None),
        (2020, 108, "A", "", "192.0.2.40", 1800, None),
        (2021, 111, "A", "", "192.0.2.50", 300, None),
        (2022, 111, "TXT", "_dmarc", "v=DMARC1; p=reject", 3600, None),
    ]
]
_CERTIFICATES = [
    {
        "id": f"crt-{number}",
        "zone_id": f"z{zone}",
        "hosts": [
            f"{label}.{_find(_ZONES, f'z{zone}')['name']}".removeprefix("@.")
            for label in labels.split()
        ],
        "issuer": issuer,
        "key_type": key,
        "status": status,
        "not_after": f"{ends}T23:59:59Z",
    }
    for number, zone, labels, issuer, key, status, ends in [
        (41, 101, "@ www", "FreeTrust", "ecdsa", "valid", "2026-03-18"),
        (42, 101, "api", "SignCorp", "rsa", "valid", "2026-09-02"),
        (43, 101, "vpn", "SignCorp", "rsa", "expired", "2025-11-20"),
        (44, 102, "@ *", "FreeTrust", "ecdsa", "valid", "2026-02-06"),
        (45, 103, "@ www promo", "FreeTrust", "rsa", "valid", "2026-02-24"),
        (46, 104, "mx1 mx2", "Sealwise", "rsa", "valid", "2026-07-11"),
        (47, 106, "@", "FreeTrust", "ecdsa", "valid", "2026-04-05"),
        (48, 107, "@ www", "FreeTrust", "rsa", "expired", "2025-08-14"),
        (49, 108, "*", "Sealwise", "ecdsa", "revoked", "2026-02-12"),
        (50, 108, "@", "FreeTrust", "ecdsa", "valid", "2026-03-29"),
        (51, 111, "@ checkout", "SignCorp", "rsa", "valid", "2026-12-15"),
        (52, 101, "blog", "FreeTrust", "ecdsa", "valid", "2026-01-27"),
        (53, 112, "@", "Sealwise", "rsa", "expired", "2024-10-08"),
    ]
]


def _result(rows):
    return {"result": rows, "result_info": {"page": 1, "total_pages": 1, "count": len(rows)}}


def list_zones(status: Literal["active", "pending", "parked"] | None = None) -> dict:
    """List our domains, each of which is one DNS zone"""
    return _result(_matching(_ZONES, status=status))


def get_zone(zone_id: str) -> dict:
    """Zone details, by an id such as z101"""
    return _find(_ZONES, zone_id)


def list_records(
    zone_id: str, type: Literal["A", "AAAA", "CNAME", "MX", "TXT"] | None = None
) -> dict:
    """List the DNS records of a zone. TTLs are in seconds."""
    _find(_ZONES, zone_id)
    return _result(_matching(_RECORDS, zone_id=zone_id, type=type))


def list_certificates(
    status: Literal["valid", "expired", "revoked"] | None = None, zone_id: str | None = None
) -> CertificateList:
    """List TLS certificates"""
    found = _matching(_CERTIFICATES, status=status, zone_id=zone_id)
    return {"certificates": found, "next_token": None}


def set_auto_renew(zone_id: str, enabled: bool) -> dict:
    """Choose whether a domain's registration renews by itself"""
    return {"id": zone_id, "auto_renew": enabled}


def delete_record(record_id: str) -> dict:
    """Delete a DNS record"""
    return {"id": record_id, "deleted": True}


def renew_certificate(certificate_id: str) -> dict:
    """Have a certificate issued anew for the same hosts"""
    return {"id": certificate_id, "order": "submitted"}


# Company cards and expenses

Category = Literal["travel", "lodging", "meals", "software", "equipment"]
Review = Literal["pending", "approved", "flagged"]


class Merchant(TypedDict):
    name: str
    country: str


class Expense(TypedDict):
    id: str
    employee_id: str
    merchant: Merchant
    category: Category
    amount_cents: int
    review: Review
    labels: list[str]
    spent_on: str
    memo: str | None


class ExpensePage(TypedDict):
    data: list[Expense]
    has_more: bool
    total: int


_EMPLOYEES = [
    {
        "id": f"E{number}",
        "full_name": name,
        "department": department,
        "manager_id": manager and f"E{manager}",
        "left_on": left,
    }
    for number, name, department, manager, left in [
        (10, "Vera Lindqvist", "exec", None, None),
        (11, "Caleb Ostrow", "engineering", 10, None),
        (12, "Dina Farouk", "sales", 10, None),
        (13, "Joon Park", "engineering", 11, None),
        (14, "Marta Silva", "marketing", 10, None),
        (15, "Neil Ashby", "sales", 12, "2025-06-30"),
        (16, "Oksana Melnyk", "engineering", 11, None),
        (17, "Paulo Reis", "sales", 12, None),
        (18, "Rhea Kapoor", "marketing", 14, None),
        (19, "Stefan Baier", "engineering", 11, "2025-07-18"),
        (20, "Talia Gross", "finance", 10, None),
        (21, "Ugo Conti", "finance", 20, "2025-03-31"),
    ]
]
_CARDS = [
    {
        "id": f"card_{number}",
        "holder_id": f"E{holder}",
        "form": form,
        "state": state,
        "last_four": digits,
        "limit": {"amount_cents": dollars * 100, "per": "month"},
    }
    for number, holder, form, state, digits, dollars in [
        (301, 10, "physical", "active", "0419", 15000),
        (302, 11, "physical", "active", "7726", 5000),
        (303, 11, "virtual", "active", "3158", 8000),
        (304, 12, "physical", "active", "9640", 7500),
        (305, 13, "virtual", "active", "2283", 1000),
        (306, 14, "physical", "active", "5807", 6000),
        (307, 15, "physical", "active", "6391", 4000),
        (308, 16, "virtual", "frozen", "1074", 1500),
        (309, 17, "physical", "active", "8532", 3500),
        (310, 18, "virtual", "active", "4965", 2000),
        (311, 19, "virtual", "active", "7210", 1200),
        (312, 21, "physical", "frozen", "3847", 2500),
    ]
]
_MERCHANTS = {
    name: ({"name": name, "country": country}, category)
    for name, country, category in [
        ("Skyhop", "US", "travel"),
        ("Railo", "DE", "travel"),
        ("Hotel Miradouro", "PT", "lodging"),
        ("Nightjar Inn", "US", "lodging"),
        ("Tasca Azul", "PT", "meals"),
        ("Noodle Yard", "US", "meals"),
        ("Diagrammr", "US", "software"),
        ("Mailpelican", "IE", "software"),
        ("Deskly", "US", "equipment"),
    ]
}
_EXPENSES = [
    {
        "id": f"exp_{number}",
        "employee_id": f"E{employee}",
        "merchant": _MERCHANTS[merchant][0],
        "category": _MERCHANTS[merchant][1],
        "amount_cents": cents,
        "review": review,
        "labels": labels.split(),
        "spent_on": f"2025-{day}",
        "memo": memo,
    }
    for number, employee, merchant, cents, review, labels, day, memo in [
        (601, 15, "Skyhop", 48620, "approved", "client", "05-06", "Denver pitch"),
        (602, 15, "Nightjar Inn", 31200, "approved", "client", "05-07", "Denver pitch"),
        (603, 13, "Diagrammr", 1800, "approved", "recurring", "05-15", None),
        (604, 19, "Deskly", 129900, "flagged", "", "05-28", None),
        (605, 11, "Skyhop", 91450, "approved", "offsite", "06-01", "To Lisbon"),
        (606, 16, "Railo", 14380, "approved", "offsite", "06-09", "Airport train"),
        (607, 11, "Hotel Miradouro", 264000, "approved", "offsite team", "06-12", "Four rooms"),
        (608, 13, "Tasca Azul", 38775, "flagged", "offsite team", "06-12", "Team dinner"),
        (609, 14, "Mailpelican", 29900, "approved", "recurring", "06-20", "Newsletter"),
        (610, 12, "Skyhop", 57210, "pending", "client", "06-30", None),
        (611, 17, "Noodle Yard", 6420, "pending", "client", "07-01", "Lunch, two people"),
        (612, 17, "Railo", 8950, "approved", "client", "07-03", "Site visit"),
        (613, 18, "Deskly", 21999, "pending", "", "07-08", None),
        (614, 13, "Diagrammr", 1800, "pending", "recurring", "07-15", None),
        (615, 14, "Mailpelican", 29900, "pending", "recurring", "07-20", "Newsletter"),
        (616, 12, "Noodle Yard", 18760, "pending", "client team", "07-22", "Renewal dinner"),
        (617, 16, "Noodle Yard", 2315, "pending", "", "07-24", "Release night"),
        (618, 10, "Skyhop", 173000, "pending", "", "07-29", "Board meeting"),
        (619, 17, "Nightjar Inn", 44500, "flagged", "client", "08-04", None),
        (620, 18, "Noodle Yard", 3180, "approved", "team", "08-06", "Shoot day"),
    ]
]
_RECEIPTS = [
    {"id": id, "expense_id": f"exp_{expense}", "file": {"name": name, "size_bytes": size}}
    for id, (expense, name, size) in enumerate(
        [
            (601, "ticket-den.pdf", 88410),
            (602, "folio.pdf", 120377),
            (605, "ticket-lis.pdf", 91022),
            (606, "railo.png", 402118),
            (607, "rooms.pdf", 230541),
            (607, "city-tax.jpg", 1180233),
            (607, "minibar.jpg", 964870),
            (608, "dinner.jpg", 2044109),
            (609, "june.pdf", 40233),
            (611, "lunch.jpg", 1533020),
            (615, "july.pdf", 40310),
            (618, "ticket-jfk.pdf", 87954),
        ],
        start=7701,
    )
]


def list_employees(department: str | None = None) -> list[dict]:
    """List present and former employees"""
    return _matching(_EMPLOYEES, department=department)


def list_cards(
    state: Literal["active", "frozen"] | None = None, holder_id: str | None = None
) -> dict:
    """List company cards. The holder is an employee."""
    return {"cards": _matching(_CARDS, state=state, holder_id=holder_id), "page": {"next": None}}


def list_expenses(
    review: Review | None = None, category: Category | None = None, employee_id: str | None = None
) -> ExpensePage:
    """List expenses. Amounts are in US cents."""
    found = _matching(_EXPENSES, review=review, category=category, employee_id=employee_id)
    return {"data": found, "has_more": False, "total": len(found)}


def get_expense(expense_id: str) -> Expense:
    """Look up an expense, such as exp_601"""
    return _find(_EXPENSES, expense_id)


def list_receipts(expense_id: str) -> list[dict]:
    """The receipts attached to an expense"""
    _find(_EXPENSES, expense_id)
    return _matching(_RECEIPTS, expense_id=expense_id)


def approve_expense(expense_id: str) -> dict:
    """Approve an expense"""
    return {"id": expense_id, "review": "approved"}


def freeze_card(card_id: str) -> dict:
    """Block all further charges to a card"""
    return {"id": card_id, "state": "frozen"}


def set_card_limit(card_id: str, amount_cents: int) -> dict:
    """Set how much a card may spend in a month"""
    return {"id": card_id, "amount_cents": amount_cents}
