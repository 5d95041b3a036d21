description: HKDMP's paper; 3 servers move over 16 stations to serve 14 roaming devices
# The paper's tables of parameters are lost. docs/methods/hkdmp.md says which values are ours, and why.
map: null
steps: 100
step_s: 4  # long enough that a sensible policy leaves nothing over for the next slot
agents:
  hkdmp:
shipped_weights: paper
reward: cosim_agents.hkdmp.objective:Reward
metrics:
  slot_cost: cosim_agents.hkdmp.objective:SlotCost
  task_cost: cosim_agents.hkdmp.objective:TaskCost
  task_imbalance: cosim_agents.hkdmp.objective:task_imbalance
# The paper gives its comparisons at 14 devices, and at no other number.
traffic: {mobility: random_direction, vehicles: 14, speed_mps: 17, area_m: [1000, 1000]}
sites:
  grid: {columns: 4, rows: 4, spacing_m: 200}
placement:
  servers: 3
  cost_per_m: 2e-4  # at this price, never moving and always following K-means cost about the same
observation: {candidates: 5}
radio:
  update_interval_s: null
  access: direct
  sharing: split
  links: 5
  bandwidth_hz: 100e6
  device_power_w: 0.2
  path_loss: log_distance
  path_loss_exponent: 2
  reference_loss_db: 58  # an SNR of 14 dB at 100 m and 0 dB at 500 m, so that distance matters
  rsu_range_m: 1500
  min_snr_db: null
compute:
  empty_results_return: false
  vehicle: {cpu_hz: 1e9, kappa: 1e-27}
  edge: {cpu_hz: 20e9, kappa: 1e-31, discipline: equal_split}
  cloud: {latency_s: 60}  # the paper has no cloud, so put it out of every agent's reach
workload:
  timing: slotted
  types:
    task:
      arrivals: periodic
      rate_hz: 0.25  # one in each slot
      size_bits: [16e6, 24e6]  # 2 to 3 MB
      cycles_per_bit: [10, 40]
      deadline_s: 4  # the slot, so a late task is one that carried over
