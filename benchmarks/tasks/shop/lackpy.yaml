version: 1
sources:
  - name: shop
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      cancel_order: {grade_w: 3, effects_ceiling: 3}
      add_note: {grade_w: 3, effects_ceiling: 3}
      restock: {grade_w: 3, effects_ceiling: 3}
kits:
  orders: [list_orders, get_order, order_lines, get_customer]
  desk: [orders, cancel_order, add_note]
  products: [list_products, find_products, get_product, restock]
