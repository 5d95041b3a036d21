description: HKDMP in Helsinki; servers on a third of the RSUs move to serve SUMO's vehicles and pedestrians
extends: city
agents:
  hkdmp-plus: {upper_discount: 0.96}  # crowds shift slowly here, so a move pays for itself over many reviews
  hkdmp:  # the last one acts
reward: cosim_agents.hkdmp.objective:Reward
metrics:
  slot_cost: cosim_agents.hkdmp.objective:SlotCost
  task_cost: cosim_agents.hkdmp.objective:TaskCost
  task_imbalance: cosim_agents.hkdmp.objective:task_imbalance
placement: {server_share: 0.333, downtime_s: 1, cost_per_m: 2e-4}
radio:
  # Only the RSUs with a server are on, so their three carriers take 300 MHz of the band's 500.
  technology: 5G NR in band n78 (3.3 to 3.8 GHz), on 100 MHz carriers that TDD divides evenly between up and down
  access: direct
  bandwidth_hz: 50e6
  rsu_range_m: 500
  min_snr_db: 0  # cells this large would otherwise spend all their airtime on the weakest links
# Each server has three times the CPU, so the total is that of `city`. Under static-placement, Helsinki's servers
# and bands are about half busy.
compute:
  edge: {cpu_hz: 30e9, kappa: 1e-30}
  cloud: {latency_s: 60}  # the paper has no cloud, so put it out of every agent's reach
