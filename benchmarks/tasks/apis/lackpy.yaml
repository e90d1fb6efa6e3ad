version: 1
sources:
  - name: apis
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      "close_*": {grade_w: 3, effects_ceiling: 3}
      "assign_*": {grade_w: 3, effects_ceiling: 3}
      "tag_*": {grade_w: 3, effects_ceiling: 3}
      "terminate_*": {grade_w: 3, effects_ceiling: 3}
      "archive_*": {grade_w: 3, effects_ceiling: 3}
      "promote_*": {grade_w: 3, effects_ceiling: 3}
      "pause_*": {grade_w: 3, effects_ceiling: 3}
      "set_*": {grade_w: 3, effects_ceiling: 3}
      "reject_*": {grade_w: 3, effects_ceiling: 3}
kits:
  helpdesk: [list_tickets, get_ticket, list_agents, list_ratings, close_ticket, assign_ticket, tag_ticket]
  training: [list_runs, get_run, list_datasets, list_checkpoints, terminate_run, archive_run, promote_checkpoint]
  ads: [list_campaigns, get_campaign, list_creatives, get_performance, pause_campaign, set_daily_budget, reject_creative]
