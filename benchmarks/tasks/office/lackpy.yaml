version: 1
sources:
  - name: office
    provider: python
    provider_config: {module: tools}
    overrides:
      "list_*": {grade_w: 1, effects_ceiling: 0}
      "get_*": {grade_w: 1, effects_ceiling: 0}
      assign_ticket: &change {grade_w: 3, effects_ceiling: 3}
      set_ticket_status: *change
      add_ticket_tag: *change
      cancel_subscription: *change
      void_invoice: *change
      send_invoice_reminder: *change
      retry_run: *change
      cancel_run: *change
      lock_project: *change
kits:
  helpdesk:
    - list_tickets
    - get_ticket
    - list_comments
    - list_customers
    - list_agents
    - assign_ticket
    - set_ticket_status
    - add_ticket_tag
  billing:
    - list_accounts
    - list_subscriptions
    - list_invoices
    - get_invoice
    - list_payment_methods
    - cancel_subscription
    - void_invoice
    - send_invoice_reminder
  ci:
    - list_projects
    - list_runs
    - get_run
    - list_jobs
    - list_deployments
    - retry_run
    - cancel_run
    - lock_project
