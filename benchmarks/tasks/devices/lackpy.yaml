version: 1
sources:
  - name: systems
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      "purge_*": {grade_w: 3, effects_ceiling: 3}
      "scale_*": {grade_w: 3, effects_ceiling: 3}
      "redrive_*": {grade_w: 3, effects_ceiling: 3}
      "lock_*": {grade_w: 3, effects_ceiling: 3}
      "transfer_*": {grade_w: 3, effects_ceiling: 3}
      "push_*": {grade_w: 3, effects_ceiling: 3}
      "reboot_*": {grade_w: 3, effects_ceiling: 3}
      "refund_*": {grade_w: 3, effects_ceiling: 3}
      "set_*": {grade_w: 3, effects_ceiling: 3}
kits:
  broker: [list_queues, get_queue, list_consumers, list_dead_letters, purge_queue, scale_consumer, redrive_message]
  devices: [list_devices, get_device, list_users, list_licenses, lock_device, transfer_device, push_os_update]
  charging: [list_sites, list_chargers, get_charger, list_sessions, reboot_charger, refund_session, set_tariff]
