fleet:
  describe db-2: get_host("db-2")
  show the hosts in asia: list_hosts("asia")
  alerts on web-2: list_alerts("web-2")
  how many hosts are running?: "4"
  hostnames with cpu above 80: '["web-2", "db-1"]'
  what region is ci-1 in?: '"eu"'
  hostname of the host with the highest cpu: '"db-1"'
  messages of the critical alerts: '["Disk almost full", "Certificate expires"]'
  hostnames of the machines with the cache role: '["web-2", "cache-1"]'
  break down the hosts by region with counts: '{"eu": 3, "us": 2, "asia": 1}'
  channel of the team that owns db-1: '"#blue-data"'
  hostnames of running hosts without alerts: '["web-1", "cache-1"]'
  restart web-1: restart_host("web-1")
  restart the stopped hosts in eu: restart_host("ci-1")
  acknowledge every critical alert: acknowledge_alert(11), acknowledge_alert(14)
  decommission db-2: null
  order two pizzas for the red team: null
  what did we spend on hosting last month?: null
