version: 1
sources:
  - name: apis
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      confirm_appointment: {grade_w: 3, effects_ceiling: 3}
      cancel_appointment: {grade_w: 3, effects_ceiling: 3}
      send_reminder: {grade_w: 3, effects_ceiling: 3}
      check_in: {grade_w: 3, effects_ceiling: 3}
      post_charge: {grade_w: 3, effects_ceiling: 3}
      request_cleaning: {grade_w: 3, effects_ceiling: 3}
      set_rollout: {grade_w: 3, effects_ceiling: 3}
      archive_flag: {grade_w: 3, effects_ceiling: 3}
      transfer_flag: {grade_w: 3, effects_ceiling: 3}
kits:
  clinic: [list_appointments, get_appointment, get_patient, list_practitioners, confirm_appointment, cancel_appointment, send_reminder]
  hotel: [list_reservations, get_reservation, list_rooms, get_folio, check_in, post_charge, request_cleaning]
  flags: [list_flags, get_flag, list_members, list_flag_events, get_usage, set_rollout, archive_flag, transfer_flag]
