"""A made-up clinic, hotel and feature-flag service. The changing tools only report success."""

import json
from pathlib import Path
from typing import Literal, TypedDict


def _rows(table, **wanted):
    rows = json.loads((Path(__file__).parent / "data" / f"{table}.json").read_text())
    return [row for row in rows if all(v in (None, row[k]) for k, v in wanted.items())]


def _one(table, **wanted):
    if rows := _rows(table, **wanted):
        return rows[0]
    raise LookupError(f"404: none of the {table} has {wanted}")


# Clinic

VisitStatus = Literal["requested", "confirmed", "completed", "cancelled", "no_show"]


class Slot(TypedDict):
    starts_at: str
    duration_minutes: int


class Appointment(TypedDict):
    id: int
    patient_id: str
    practitioner_id: str
    status: VisitStatus
    mode: Literal["in_person", "video", "phone"]
    slot: Slot
    fee_cents: int
    reminder_sent_at: str | None


class AppointmentPage(TypedDict):
    appointments: list[Appointment]
    count: int


class Insurance(TypedDict):
    provider: str
    policy_number: str


class Patient(TypedDict):
    id: str
    full_name: str
    date_of_birth: str
    phone: str
    insurance: Insurance | None


class Practitioner(TypedDict):
    id: str
    name: str
    specialty: str
    languages: list[str]
    accepting_new_patients: bool


def list_appointments(
    status: VisitStatus | None = None, practitioner_id: str | None = None
) -> AppointmentPage:
    """List appointments, past and future"""
    rows = _rows("appointments", status=status, practitioner_id=practitioner_id)
    return {"appointments": rows, "count": len(rows)}


def get_appointment(appointment_id: int) -> Appointment:
    """Retrieve one appointment"""
    return _one("appointments", id=appointment_id)


def get_patient(patient_id: str) -> Patient:
    """Retrieve a patient's record"""
    return _one("patients", id=patient_id)


def list_practitioners(specialty: str | None = None) -> list[Practitioner]:
    """List the clinic's doctors and therapists"""
    return _rows("practitioners", specialty=specialty)


def confirm_appointment(appointment_id: int) -> bool:
    """Confirm a requested appointment"""
    return True


def cancel_appointment(appointment_id: int, reason: str) -> bool:
    """Cancel an appointment"""
    return True


def send_reminder(appointment_id: int, channel: Literal["sms", "email"]) -> bool:
    """Remind the patient of an appointment"""
    return True


# Hotel

StayStatus = Literal["booked", "in_house", "checked_out", "cancelled"]
RoomType = Literal["single", "double", "suite"]


class Guest(TypedDict):
    name: str
    email: str
    loyalty_tier: Literal["silver", "gold"] | None


class Party(TypedDict):
    adults: int
    children: int


class Reservation(TypedDict):
    code: str
    status: StayStatus
    source: str
    guest: Guest
    party: Party
    room_number: int
    arrival_date: str
    nights: int
    nightly_rate_cents: int


class Paging(TypedDict):
    total: int
    next_cursor: str | None


class ReservationPage(TypedDict):
    data: list[Reservation]
    meta: Paging


class Room(TypedDict):
    number: int
    floor: int
    type: RoomType
    housekeeping: Literal["clean", "dirty", "out_of_service"]
    amenities: list[str]


class Charge(TypedDict):
    category: str
    amount_cents: int
    posted_on: str


class Folio(TypedDict):
    code: str
    currency: str
    charges: list[Charge]


def list_reservations(status: StayStatus | None = None) -> ReservationPage:
    """List reservations"""
    rows = _rows("reservations", status=status)
    return {"data": rows, "meta": {"total": len(rows), "next_cursor": None}}


def get_reservation(code: str) -> Reservation:
    """Get a reservation by its confirmation code"""
    return _one("reservations", code=code)


def list_rooms(floor: int | None = None, room_type: RoomType | None = None) -> list[Room]:
    """List the hotel's rooms"""
    return _rows("rooms", floor=floor, type=room_type)


def get_folio(code: str) -> Folio:
    """The extras charged to a reservation"""
    return _one("folios", code=code)


def check_in(code: str) -> bool:
    """Check in the guest of a reservation"""
    return True


def post_charge(code: str, category: str, amount_cents: int) -> bool:
    """Add a charge to a reservation's folio"""
    return True


def request_cleaning(room_number: int) -> bool:
    """Ask housekeeping to clean a room"""
    return True


# Feature flags

Environment = Literal["staging", "production"]
FlagKind = Literal["release", "experiment", "kill_switch"]


class Rollout(TypedDict):
    enabled: bool
    percent: int


class Environments(TypedDict):
    staging: Rollout
    production: Rollout


class Flag(TypedDict):
    key: str
    project: str
    kind: FlagKind
    owner_id: int
    tags: list[str]
    environments: Environments
    created_on: str
    expires_on: str | None


class FlagList(TypedDict):
    items: list[Flag]
    total_count: int


class Member(TypedDict):
    id: int
    username: str
    role: Literal["admin", "writer", "reader"]
    active: bool


class Actor(TypedDict):
    username: str
    via: Literal["ui", "api"]


class FlagEvent(TypedDict):
    id: int
    flag_key: str
    environment: Environment
    action: Literal["enabled", "disabled", "rollout_changed"]
    actor: Actor
    occurred_at: str


class FlagEvents(TypedDict):
    events: list[FlagEvent]
    has_more: bool


class Usage(TypedDict):
    key: str
    evaluations_30d: int


def list_flags(project: str | None = None, kind: FlagKind | None = None) -> FlagList:
    """List feature flags"""
    rows = _rows("flags", project=project, kind=kind)
    return {"items": rows, "total_count": len(rows)}


def get_flag(key: str) -> Flag:
    """Get a feature flag"""
    return _one("flags", key=key)


def list_members() -> list[Member]:
    """List the members of the account"""
    return _rows("members")


def list_flag_events(
    flag_key: str | None = None, environment: Environment | None = None
) -> FlagEvents:
    """The audit log of changes to flags"""
    return {
        "events": _rows("events", flag_key=flag_key, environment=environment),
        "has_more": False,
    }


def get_usage(key: str) -> Usage:
    """How often a flag was evaluated in the last 30 days"""
    return _one("usage", key=key)


def set_rollout(key: str, environment: Environment, percent: int) -> bool:
    """Set the percentage of users who get a flag"""
    return True


def archive_flag(key: str) -> bool:
    """Archive a flag"""
    return True


def transfer_flag(key: str, owner_id: int) -> bool:
    """Give a flag a new owner"""
    return True
