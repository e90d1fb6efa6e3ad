"""Made-up servers. Results are declared as plain dicts, so their fields must be learnt."""

from typing import Literal

_HOSTS = [
    dict(zip(("hostname", "region", "state", "cpu", "owner", "roles"), row, strict=True))
    for row in [
        ("web-1", "eu", "running", 35, "red", ["web"]),
        ("web-2", "us", "running", 88, "red", ["web", "cache"]),
        ("db-1", "eu", "running", 92, "blue", ["database"]),
        ("db-2", "us", "stopped", 0, "blue", ["database"]),
        ("ci-1", "eu", "stopped", 0, "green", ["build"]),
        ("cache-1", "asia", "running", 12, "red", ["cache"]),
    ]
]
_ALERTS = [
    dict(zip(("id", "hostname", "severity", "message", "acknowledged"), row, strict=True))
    for row in [
        (11, "db-1", "critical", "Disk almost full", False),
        (12, "web-2", "warning", "High latency", True),
        (13, "db-1", "warning", "Slow queries", False),
        (14, "web-2", "critical", "Certificate expires", False),
    ]
]
_TEAMS = {"red": ("#red-ops", 5), "blue": ("#blue-data", 3), "green": ("#green-build", 2)}


def list_hosts(region: Literal["eu", "us", "asia"] | None = None) -> list[dict]:
    """List the hosts of the fleet"""
    return [host for host in _HOSTS if region in (None, host["region"])]


def get_host(hostname: str) -> dict:
    """Describe one host"""
    return {host["hostname"]: host for host in _HOSTS}[hostname]


def list_alerts(hostname: str | None = None) -> list[dict]:
    """Firing alerts, for all hosts or for one"""
    return [alert for alert in _ALERTS if hostname in (None, alert["hostname"])]


def get_team(name: str) -> dict:
    """The team of this name; teams own hosts"""
    return {"name": name, "channel": _TEAMS[name][0], "members": _TEAMS[name][1]}


def restart_host(hostname: str) -> bool:
    """Restart a host"""
    return True


def acknowledge_alert(id: int) -> bool:
    """Acknowledge an alert"""
    return True
