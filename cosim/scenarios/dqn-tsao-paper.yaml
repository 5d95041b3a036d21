description: DQN-TSAO's own setting, with one station, 30 channels, and slots of 60 and 30 tasks in turn
# The paper's table of parameters is lost. docs/methods/dqn-tsao.md says how those marked "ours" were chosen.
map: null
steps: 20
shipped_weights: paper
agents: {dqn-tsao: {}}
reward: cosim_agents.dqn_tsao.metrics:reward
metrics:
  slot_energy_j: cosim_agents.dqn_tsao.metrics:slot_energy_j
  reapplied_share: cosim_agents.dqn_tsao.metrics:ReappliedShare
traffic:
  mobility: random_direction
  speed_mps: 0
  vehicles: 450  # ours: they take turns, so none has two tasks at once
  area_m: [400, 400]  # ours
sites:
  grid: {columns: 1, rows: 1, spacing_m: 400}
observation: {candidates: 1}
radio:
  update_interval_s: null
  channels: 30
  sharing: dedicated
  path_loss: log_distance
  reference_loss_db: 38.46
  path_loss_exponent: 2
  rsu_range_m: 300
  bandwidth_hz: 2.5e6  # ours: each channel's
  device_power_w: 1  # ours
  cloud_link_power_w: 1  # the same, as in the paper's Eq. 9
compute:  # ours: a gigacycle takes 1 J on a device, 0.3 J at the edge and 0.1 J in the cloud
  empty_results_return: false
  vehicle: {cpu_hz: 1e9, kappa: 1e-27}
  edge: {cpu_hz: 10e9, kappa: 3e-30, discipline: parallel, buffer_tasks: null, memory_bits: null}
  cloud: {cpu_hz: 20e9, kappa: 2.5e-31, rate_bps: 25e6, latency_s: 0, shared_link: false}
workload:
  timing: slotted
  types:
    busy_slot:
      per_step: [60, 0]
      cycles: [0, 4e9]
      size_bits: [0, 32e6]
      priority: [1, 9]
      deadline_s: [4, 8]  # ours
    quiet_slot:
      per_step: [0, 30]
      cycles: [0, 4e9]
      size_bits: [0, 32e6]
      priority: [1, 9]
      deadline_s: [4, 8]
