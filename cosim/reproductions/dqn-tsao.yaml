title: DQN-TSAO (Yang et al. 2022)
scenario: dqn-tsao-paper
seeds: 5
training: {seeds: 3}

agents:
  DQN-TSAO: dqn-tsao
  DQN-TSAO plus: dqn-tsao-plus
  Cloud only: cloud-only
  Edge only: edge-only
  One slot: one-slot
  Defer: defer
  Defer above mean: defer-above-mean
  Largest saving: largest-saving
  # Only its energy is the optimum's. Its other columns are those of one-slot, whose run it is taken from.
  Offline optimum:
    use: one-slot
    set: {metrics.slot_energy_j: "cosim_agents.dqn_tsao.optimum:OfflineOptimum"}
  Untrained: {use: dqn-tsao, training: {episodes: 0}}
  Winners must send: {use: dqn-tsao, decline: false}
  With replan: {use: dqn-tsao, replan: true}
  With charge_winners: {use: dqn-tsao, charge_winners: true}
  Plus without estimates: {use: dqn-tsao-plus, estimates: false}

studies:
  main:
    agents: [DQN-TSAO, DQN-TSAO plus, Cloud only, Edge only, One slot, Defer, Defer above mean, Largest saving,
             Offline optimum, Untrained, Winners must send, With replan, With charge_winners]
  # The paper's state is in absolute units, so it is trained anew wherever the load or the savings change much.
  cycles:
    agents: &swept [DQN-TSAO, Cloud only, Edge only, One slot, Defer above mean, Largest saving]
    retrain: true
    grid:
      cycles:
        label: Largest task
        unit: Gcycles
        values: [1, 4, 8]
        set:
          workload.types.busy_slot.cycles: &cycles [[0, 1e9], [0, 4e9], [0, 8e9]]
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
        values: [0, 30, 60]
        set:
          workload.types.busy_slot.per_step: [[45, 0], [60, 0], [75, 0]]
          workload.types.quiet_slot.per_step: [[0, 45], [0, 30], [0, 15]]
  channels:
    agents: *swept
    retrain: true
    grid:
      radio.channels: {values: [15, 30, 35, 50], label: Channels}
  priority:
    agents: [DQN-TSAO, Defer]
    retrain: true
    set: {workload.types.busy_slot.per_step: [50, 0], workload.types.busy_slot.priority: [1, 3]}
    grid:
      lead:
        label: Lead of the busy slot's mean priority
        values: [0, 3]
        set:
          workload.types.quiet_slot.priority: [[1, 3], [7, 9]]  # importance counts half
  city:
    scenario: dqn-tsao-city
    set: {steps: 40}
    agents: [DQN-TSAO, DQN-TSAO plus, Cloud only, Edge only, One slot, Defer, Defer above mean, Largest saving,
             Plus without estimates]
    training: {episodes: 24, traffic_seeds: 3, set: {steps: 20, agent.updates_per_slot: 6}}

metrics:
  metrics.slot_energy_j: Energy per slot (J)
  metrics.reapplied_share: Unserved tasks offloaded later

figures:
  main: {study: main, metric: &energy metrics.slot_energy_j}
  fig3: {study: priority, metric: metrics.reapplied_share, title: Fig. 3}
  fig4: {study: cycles, metric: *energy, title: Fig. 4}
  fig5: {study: size, metric: *energy, title: Fig. 5}
  fig6: {study: gap, metric: *energy, title: Fig. 6}
  fig7: {study: channels, metric: *energy, title: Fig. 7}
  city: {study: city, metric: *energy}
  learning: {study: main, kind: curves, metric: slot_energy_j, agents: [DQN-TSAO, DQN-TSAO plus]}

claims:
  - {text: More tasks reapply as their priority leads, study: priority, metric: metrics.reapplied_share,
     agent: DQN-TSAO, is: rising}
  - {text: "Their share levels off at a third, at a lead of 3", study: priority, at: {lead: 3},
     metric: metrics.reapplied_share, agent: DQN-TSAO, is: near, paper: 0.333,
     not_testable: "It rests on the deadlines and the energies, which are lost."}
  - {text: Energy rises with cycles, study: cycles, metric: *energy, agent: DQN-TSAO, is: rising}
  - {text: The least energy at every task size in cycles, study: cycles, metric: *energy,
     agent: DQN-TSAO, is: lowest, than: &papers [Cloud only, Edge only, One slot]}
  - {text: Energy grows slowest with cycles, study: cycles, metric: *energy,
     agent: DQN-TSAO, is: slower_growth, than: *papers}
  - {text: The least energy at every input size, study: size, metric: *energy,
     agent: DQN-TSAO, is: lowest, than: *papers}
  - {text: "The cloud beats the edge for small inputs only, and edge-cloud stays near the better", study: size,
     not_testable: &fitted "We chose the lost energies so that the baselines stand in this order."}
  - {text: Energy stays level as the slots' loads diverge, study: gap, metric: *energy, agent: DQN-TSAO, is: flat}
  - {text: The baselines' energy grows faster as they diverge, study: gap, metric: *energy,
     agent: DQN-TSAO, is: slower_growth, than: *papers}
  - {text: "Of the baselines, edge-cloud's grows fastest", study: gap, metric: *energy,
     agent: Cloud only, is: slower_growth, than: [One slot]}
  - {text: The least energy at every number of channels, study: channels, metric: *energy,
     agent: DQN-TSAO, is: lowest, than: *papers}
  - {text: Energy falls fastest from 15 to 35 channels, study: channels, at: {radio.channels: [15, 30, 35]},
     metric: *energy, agent: DQN-TSAO, is: slower_growth, than: *papers,
     not_testable: &range "It rests on the lost range of the sweep: up to 50 channels, edge-cloud's falls more."}
  - {text: Its minimum is reached by 35 channels, study: channels, at: {radio.channels: [35, 50]},
     metric: *energy, agent: DQN-TSAO, is: flat,
     not_testable: "It rests on the share of tasks that gain from offloading, which the lost energies set."}
  - {text: Edge-cloud beats the cloud only when channels are plentiful, study: channels, not_testable: *fitted}

  - {by: us, text: Training helps, study: main, metric: *energy, agent: DQN-TSAO, is: lower, than: Untrained}
  - {by: us, text: It beats deferring above the mean, study: main, metric: *energy,
     agent: DQN-TSAO, is: lower, than: Defer above mean}
  - {by: us, text: Letting winners pass up a channel helps, study: main, metric: *energy,
     agent: DQN-TSAO, is: lower, than: Winners must send}
  - {by: us, text: replan helps, study: main, metric: *energy, agent: With replan, is: lower, than: DQN-TSAO}
  - {by: us, text: charge_winners helps, study: main, metric: *energy,
     agent: With charge_winners, is: lower, than: DQN-TSAO}
  - {by: us, text: estimates helps in the city, study: city, metric: *energy,
     agent: DQN-TSAO plus, is: lower, than: Plus without estimates}
  - {by: us, text: The plus form beats the paper's, study: main, metric: *energy,
     agent: DQN-TSAO plus, is: lower, than: DQN-TSAO}
  - {by: us, text: The plus form beats the strongest rule, study: main, metric: *energy,
     agent: DQN-TSAO plus, is: lower, than: Largest saving}
  - {by: us, text: The plus form beats the strongest rule in the city, study: city, metric: *energy,
     agent: DQN-TSAO plus, is: lower, than: Largest saving}

quick:
  seeds: 2
  training: {seeds: 2, episodes: 20}
  studies:
    main:
      agents: [DQN-TSAO, DQN-TSAO plus, Cloud only, Edge only, One slot, Defer, Defer above mean, Largest saving,
               Offline optimum]
    cycles: {retrain: false}
    gap: {retrain: false}
    channels: {retrain: false}
    priority: {retrain: false}
    city: null
