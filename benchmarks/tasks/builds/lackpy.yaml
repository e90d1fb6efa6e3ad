version: 1
sources:
  - name: ci
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      retry_build: {grade_w: 3, effects_ceiling: 3}
      pin_build: {grade_w: 3, effects_ceiling: 3}
      pause_runner: {grade_w: 3, effects_ceiling: 3}
      tag_runner: {grade_w: 3, effects_ceiling: 3}
kits:
  builds: [list_builds, get_build, list_artifacts, list_runners, get_runner]
  build_admin: [list_builds, get_build, retry_build, pin_build]
  runner_admin: [list_runners, get_runner, pause_runner, tag_runner]
  images: [search_images, get_image]
