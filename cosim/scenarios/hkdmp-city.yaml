description: HKDMP in Helsinki; servers on a third of the RSUs move to serve SUMO's vehicles and pedestrians
extends: city
agents:
  hkdmp: {upper_discount: 0.98}  # crowds shift slowly here, so a move pays for itself over many steps
reward: cosim_agents.hkdmp.objective:Reward
metrics:
  slot_cost: cosim_agents.hkdmp.objective:SlotCost
  task_cost: cosim_agents.hkdmp.objective:TaskCost
  task_imbalance: cosim_agents.hkdmp.objective:task_imbalance
placement: {server_share: 0.333, downtime_s: 1, cost_per_m: 2e-4}
# A third of the RSUs are on, each with three times the band and CPU, so the totals are those of `city`.
radio: {access: direct, bandwidth_hz: 60e6, rsu_range_m: 500}
compute:
  edge: {cpu_hz: 30e9, kappa: 1e-30}
  cloud: {latency_s: 60}  # the paper has no cloud, so put it out of every agent's reach
