# lackpy --manifest manifests/examples/sql.yaml call planets --max-au 2
# Figures are from NASA's Planetary Fact Sheet. `sqlite3 planets.db .dump` shows the table.
version: 1
types:
  Planet: {name: str, au: float, diameter_km: int}
tools:
  - name: planets
    provider: sql
    description: List the planets, nearest to the Sun first
    args:
      - {name: max_au, type: float, required: false, description: The greatest distance}
    returns: list[Planet]
    grade_w: 1
    provider_config:
      url: ${PLANETS_URL:-sqlite:///planets.db}
      query: |
        SELECT name, au, diameter_km FROM planets
        WHERE :max_au IS NULL OR au <= :max_au
        ORDER BY au
    tests:
      - {args: {max_au: 0.5}, equals: [{name: Mercury, au: 0.39, diameter_km: 4879}]}
