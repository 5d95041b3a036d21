extends: city
description: DQN-TSAO in central Helsinki, where SUMO's queues and platoons crowd the channels of each RSU
steps: 60
agents: {dqn-tsao: {}}
reward: cosim_agents.dqn_tsao.metrics:reward
metrics:
  slot_energy_j: cosim_agents.dqn_tsao.metrics:slot_energy_j
  reapplied_share: cosim_agents.dqn_tsao.metrics:ReappliedShare
radio:
  channels: 2  # so many applications at a time share a site's band
  cloud_link_power_w: 1
compute:  # a gigacycle takes 1 J on a vehicle, 0.4 J at the edge and 0.1 J in the cloud
  edge: {kappa: 4e-30}
  cloud: {kappa: 2.5e-31, rate_bps: 25e6, shared_link: false}
workload:
  types:
    analysis:
      rate_hz: 0.5
      cycles: [0, 1e9]
      size_bits: [0, 8e6]
      priority: [1, 9]
      deadline_s: [2, 6]
