version: 1
sources:
  - name: unseen
    provider: python
    provider_config: {module: tools}
    overrides:
      "list_*": {grade_w: 1, effects_ceiling: 0}
      "get_*": {grade_w: 1, effects_ceiling: 0}
      "search_*": {grade_w: 1, effects_ceiling: 0}
      move_candidate: &change {grade_w: 3, effects_ceiling: 3}
      reject_candidate: *change
      close_opening: *change
      set_auto_renew: *change
      delete_record: *change
      renew_certificate: *change
      approve_expense: *change
      freeze_card: *change
      set_card_limit: *change
kits:
  hiring:
    - list_openings
    - search_candidates
    - get_candidate
    - list_interviews
    - list_offers
    - move_candidate
    - reject_candidate
    - close_opening
  dns:
    - list_zones
    - get_zone
    - list_records
    - list_certificates
    - set_auto_renew
    - delete_record
    - renew_certificate
  spend:
    - list_employees
    - list_cards
    - list_expenses
    - get_expense
    - list_receipts
    - approve_expense
    - freeze_card
    - set_card_limit
