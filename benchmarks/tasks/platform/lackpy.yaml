version: 1
sources:
  - name: platform
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      "retry_*": {grade_w: 3, effects_ceiling: 3}
      "abort_*": {grade_w: 3, effects_ceiling: 3}
      "delete_*": {grade_w: 3, effects_ceiling: 3}
      "void_*": {grade_w: 3, effects_ceiling: 3}
      "send_*": {grade_w: 3, effects_ceiling: 3}
      "grant_*": {grade_w: 3, effects_ceiling: 3}
      "set_*": {grade_w: 3, effects_ceiling: 3}
      "renew_*": {grade_w: 3, effects_ceiling: 3}
kits:
  ci: [list_builds, get_build, list_pipelines, list_artifacts, retry_build, abort_build, delete_artifact]
  billing: [list_customers, get_customer, list_invoices, list_subscriptions, void_invoice, send_reminder, grant_credit]
  dns: [list_domains, get_domain, list_records, list_certificates, set_record_ttl, delete_record, renew_domain]
