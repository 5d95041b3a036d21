title: RB-DQN, time slots for sensitive packets and media bursts
scenario: rb-dqn-paper
seeds: 5
training:
  seeds: 3
  # One training, on four access points of different sizes, serves every number of devices.
  set: {sites.grid.columns: 4, field.per_rsu: [3, 4, 5, 8]}

agents:
  RB-DQN: rb-dqn
  D3QN: slot-d3qn
  DQN: slot-dqn
  EDF: earliest-deadline
  Random: random-slots
  Quiet gap: quiet-gap
  Optimum: optimal-slots
  No backtracking: {use: rb-dqn, backtracking: false}
  Device weights 1: {use: rb-dqn, idle_weight: 1, deadline_weight: 1}
  Untrained: {use: rb-dqn, training: {episodes: 0}}

studies:
  main:
    agents: [RB-DQN, D3QN, DQN, EDF, Random, Quiet gap, No backtracking, Device weights 1, Untrained]
  devices:
    agents: [RB-DQN, D3QN, DQN, EDF, Random, Quiet gap]
    grid:
      field.per_rsu: {values: [3, 4, 5, 6, 7, 8], label: Field devices}
  small:
    agents: [RB-DQN, D3QN, DQN, EDF, Quiet gap, Optimum]
    grid:
      field.per_rsu: {values: [2, 3], label: Field devices}
  weight:
    agents: [RB-DQN]
    retrain: true
    grid:
      slots.delay_weight: {values: [0.2, 0.5, 0.8], label: Weight of delay and jitter}
  city:
    scenario: rb-dqn-city
    agents: [RB-DQN, D3QN, DQN, EDF, Random, Quiet gap, Untrained]
    set: {steps: 20}
    training: {traffic_seeds: 2, set: {steps: 10, sites.grid: null, field.per_rsu: [5, 0]}}

figures:
  fig5: {study: weight, metric: [delay_slots, jitter_slots, media_delivery_ratio], title: Fig. 5}
  fig6: {study: devices, metric: [ltt, media_delivery_ratio], title: Fig. 6}
  fig7: {study: main, metric: [delay_slots, jitter_slots, media_delivery_ratio], title: Fig. 7}
  optimum: {study: small, metric: ltt, kind: bars}
  city: {study: city, metric: [ltt, media_delivery_ratio]}
  learning: {study: main, kind: curves, metric: total_reward, agents: [RB-DQN, D3QN, DQN, No backtracking]}

claims:
  - {text: The lowest LTT at every number of devices, study: devices, metric: ltt, agent: RB-DQN, is: lowest,
     than: [D3QN, DQN, EDF, Random]}
  - {text: LTT rises with the number of devices, study: devices, metric: ltt, agent: RB-DQN, is: rising}
  - {text: The lowest delay at 5 devices, study: main, metric: delay_slots, agent: RB-DQN, is: lowest,
     than: [D3QN, DQN, EDF, Random]}
  - {text: The lowest jitter at 5 devices, study: main, metric: jitter_slots, agent: RB-DQN, is: lowest,
     than: [D3QN, DQN, EDF, Random]}
  - {text: A delay of 1.93 slots, study: main, metric: delay_slots, agent: RB-DQN, is: near, paper: 1.93}
  - {text: A delay of 4.87 slots at random, study: main, metric: delay_slots, agent: Random, is: near, paper: 4.87}
  - {text: A jitter of 1.18 slots, study: main, metric: jitter_slots, agent: RB-DQN, is: near, paper: 1.18}
  - {text: 98% of media delivered, study: main, metric: media_delivery_ratio, agent: RB-DQN, is: near, paper: 0.98,
     tolerance: 2}
  - {text: A larger weight lowers delay, study: weight, metric: delay_slots, agent: RB-DQN, is: falling}
  - {text: A larger weight lowers jitter, study: weight, metric: jitter_slots, agent: RB-DQN, is: falling}
  - {text: A larger weight lowers media delivery, study: weight, metric: media_delivery_ratio, agent: RB-DQN,
     is: falling}
  - {text: Backtracking lowers LTT, study: main, metric: ltt, agent: RB-DQN, is: lower, than: No backtracking}
  - {text: "Ours: lower LTT than the quiet-gap rule", study: devices, metric: ltt, agent: RB-DQN, is: lower,
     than: Quiet gap}
  - {text: "Ours: within 10% of the optimum", study: small, metric: ltt, agent: RB-DQN, is: within, than: Optimum,
     tolerance: 10}
  - {text: "Ours: the lowest LTT in the city", study: city, metric: ltt, agent: RB-DQN, is: lowest}

quick:
  seeds: 2
  set: {steps: 5}
  training: {seeds: 2, episodes: 4, set: {agent.exploration_updates: 1000, agent.annealing_updates: 2000}}
  studies:
    devices: {grid: {field.per_rsu: {values: [3, 5, 8]}}}
    small: {grid: {field.per_rsu: {values: [2]}}}
    weight: null
    city: null
