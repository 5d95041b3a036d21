title: DQN-TSAO (Yang et al. 2022)
scenario: dqn-tsao-paper
seeds: 5
training: {seeds: 3, traffic_seeds: 8}

agents:
  DQN-TSAO: dqn-tsao
  Cloud only: cloud-only
  Edge only: edge-only
  One slot: one-slot
  Defer: defer
  Largest saving: largest-saving
  # Only its energy is the optimum's. Its other columns are those of one-slot, whose run it is taken from.
  Offline optimum:
    use: one-slot
    set: {metrics.slot_energy_j: "cosim_agents.dqn_tsao.optimum:OfflineOptimum"}
  Random: random-admission
  Untrained: {use: dqn-tsao, training: {episodes: 0}}
  No second application: {use: dqn-tsao, reapply: false}
  No forecast: {use: dqn-tsao, forecast: false}
  No displacement: {use: dqn-tsao, displacement: false}
  May decline: {use: dqn-tsao, decline: true}

studies:
  main: {}
  cycles:
    agents: &swept [DQN-TSAO, Cloud only, Edge only, One slot, Defer, Largest saving, Offline optimum]
    grid:
      cycles:
        label: Largest task
        unit: Gcycles
        values: [1, 2, 4, 8]
        set:
          workload.types.busy_slot.cycles: &cycles [[0, 1e9], [0, 2e9], [0, 4e9], [0, 8e9]]
          workload.types.quiet_slot.cycles: *cycles
  size:
    agents: *swept
    grid:
      size:
        label: Largest input
        unit: MB
        values: [1, 2, 4, 7]
        set:
          workload.types.busy_slot.size_bits: &bits [[0, 8e6], [0, 16e6], [0, 32e6], [0, 56e6]]
          workload.types.quiet_slot.size_bits: *bits
  gap:
    agents: *swept
    retrain: true
    grid:
      gap:
        label: Difference between the slots' tasks
        values: [0, 30, 60, 80]
        set:
          workload.types.busy_slot.per_step: [[45, 0], [60, 0], [75, 0], [85, 0]]
          workload.types.quiet_slot.per_step: [[0, 45], [0, 30], [0, 15], [0, 5]]
  channels:
    agents: *swept
    retrain: true
    grid:
      radio.channels: {values: [20, 30, 35, 40, 60], label: Channels}
  priority:
    agents: [DQN-TSAO, Defer]
    retrain: true
    set: {workload.types.busy_slot.per_step: [50, 0], workload.types.busy_slot.priority: [1, 3]}
    grid:
      lead:
        label: Lead of the busy slot's mean priority
        values: [0, 1.5, 3]
        set:
          workload.types.quiet_slot.priority: [[1, 3], [4, 6], [7, 9]]  # importance counts half
  city:
    scenario: dqn-tsao-city
    agents: [DQN-TSAO, Cloud only, Edge only, One slot, Defer, Largest saving, Random, Untrained]
    training: {episodes: 30, traffic_seeds: 4}

metrics:
  metrics.slot_energy_j: Energy per slot (J)
  metrics.reapplied_share: Unserved tasks offloaded later

figures:
  main: {study: main, metric: metrics.slot_energy_j}
  fig3: {study: priority, metric: metrics.reapplied_share, title: Fig. 3}
  fig4: {study: cycles, metric: metrics.slot_energy_j, title: Fig. 4}
  fig5: {study: size, metric: metrics.slot_energy_j, title: Fig. 5}
  fig6: {study: gap, metric: metrics.slot_energy_j, title: Fig. 6}
  fig7: {study: channels, metric: metrics.slot_energy_j, title: Fig. 7}
  city: {study: city, metric: metrics.slot_energy_j}
  learning: {study: main, kind: curves, metric: slot_energy_j, agents: [DQN-TSAO, May decline]}

claims:
  - {text: The least energy at every task size in cycles, study: cycles, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: lowest, than: &papers [Cloud only, Edge only, One slot]}
  - {text: Energy grows slowest with cycles, study: cycles, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: slower_growth, than: *papers}
  - {text: The least energy at every input size, study: size, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: lowest, than: *papers}
  - {text: The least energy at every number of channels, study: channels, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: lowest, than: *papers}
  - {text: Its minimum is reached by 35 channels, study: channels, at: {radio.channels: [35, 40, 60]},
     metric: metrics.slot_energy_j, agent: DQN-TSAO, is: flat}
  - {text: Energy stays level as the slots' loads diverge, study: gap, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: flat}
  - {text: The baselines' energy grows faster as they diverge, study: gap, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: slower_growth, than: *papers}
  - {text: More tasks reapply as their priority leads, study: priority, metric: metrics.reapplied_share,
     agent: DQN-TSAO, is: rising}
  - {text: A third of unserved tasks reapply at a lead of 3, study: priority, at: {lead: 3},
     metric: metrics.reapplied_share, agent: DQN-TSAO, is: near, paper: 0.333}
  - {text: "Ours: below the plain deferral rule", study: main, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: lower, than: Defer}
  - {text: "Ours: within 5% of the offline optimum", study: main, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: within, than: Offline optimum}
  - {text: "Ours: below the plain deferral rule in the city", study: city, metric: metrics.slot_energy_j,
     agent: DQN-TSAO, is: lower, than: Defer}

quick:
  seeds: 2
  training: {seeds: 2, episodes: 20}
  studies:
    main: {agents: [DQN-TSAO, Cloud only, Edge only, One slot, Defer, Largest saving, Offline optimum, Random]}
    gap: {retrain: false}
    channels: {retrain: false}
    priority: {retrain: false}
    city: null
