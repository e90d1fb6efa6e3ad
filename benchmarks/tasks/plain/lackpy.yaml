version: 1
sources:
  - name: lab
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      move_sample: {grade_w: 3, effects_ceiling: 3}
      discard_sample: {grade_w: 3, effects_ceiling: 3}
      flag_sample: {grade_w: 3, effects_ceiling: 3}
      order_reagent: {grade_w: 3, effects_ceiling: 3}
kits:
  samples: [list_samples, get_sample, list_results, list_freezers, get_freezer]
  bench: [list_samples, get_sample, move_sample, discard_sample, flag_sample]
  reagents: [list_reagents, search_reagents, get_supplier, order_reagent]
