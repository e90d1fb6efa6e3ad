"""Links that put calls on the record: the audit file, and OpenTelemetry."""
