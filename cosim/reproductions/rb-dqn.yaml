title: RB-DQN, time slots for sensitive packets and media bursts
scenario: rb-dqn-paper
seeds: 5
training: {seeds: 3}

agents:
  RB-DQN: rb-dqn
  # One training of the plus form, on four access points of different sizes, serves every number of devices.
  RB-DQN-plus: &plus
    use: rb-dqn-plus
    training: {set: {sites.grid.columns: 4, field.per_rsu: [3, 4, 5, 8]}}
  D3QN: slot-d3qn
  DQN: slot-dqn
  EDF: earliest-deadline
  Random: random-slots
  Quiet gap: quiet-gap
  Optimum: optimal-slots
  Untrained: {use: rb-dqn, training: {episodes: 0}}
  No backtracking: {use: rb-dqn, backtracking: false}
  Reward scale 1: {use: rb-dqn, reward_scale: 1}
  Spanning: {use: rb-dqn, span_bursts: true}
  Spanning without backtracking: {use: rb-dqn, span_bursts: true, backtracking: false}
  Plus without backtracking: {<<: *plus, backtracking: false}
  Plus without spanning: {<<: *plus, span_bursts: false}
  Plus without either: {<<: *plus, span_bursts: false, backtracking: false}
  Plus without features: {use: rb-dqn-plus, urgency_features: false}
  Plus with device weights 1: {<<: *plus, idle_weight: 1, deadline_weight: 1}
  RB-DQN-plus for the city: {use: rb-dqn-plus, training: {episodes: 15, set: {agent.updates_per_step: 100}}}

studies:
  main:
    agents: [RB-DQN, RB-DQN-plus, D3QN, DQN, EDF, Random, Quiet gap, Untrained]
  parts:
    agents: [RB-DQN, No backtracking, Reward scale 1, Spanning, Spanning without backtracking]
  additions:
    agents: [RB-DQN-plus, Plus without backtracking, Plus without spanning, Plus without either, Plus without features,
             Plus with device weights 1]
    training: {seeds: 8}  # the plus form's trainings differ too much for three to tell these apart
  # The paper's networks have 4N + 1 inputs, so they are trained for each N. These have one, two and three cameras.
  devices:
    agents: [RB-DQN, D3QN, DQN, EDF, Random, Quiet gap]
    retrain: true
    grid:
      field.per_rsu: {values: [3, 5, 8], label: Field devices}
  plus:
    agents: [RB-DQN-plus, Quiet gap, EDF]
    grid:
      field.per_rsu: {values: [3, 4, 5, 6, 7, 8], label: Field devices}
  small:
    agents: [RB-DQN-plus, Quiet gap, Optimum]
    set: {field.per_rsu: 3}
  weight:
    agents: [RB-DQN]
    retrain: true
    grid:
      slots.delay_weight: {values: [0.2, 0.5, 0.8], label: Weight of delay and jitter}
  city:
    scenario: rb-dqn-city
    agents: [RB-DQN, RB-DQN-plus for the city, D3QN, DQN, EDF, Random, Quiet gap]
    set: {steps: 20}
    # Twelve access points yield twelve times the slots, so a third of the steps feeds the same 30,000 updates.
    training: {episodes: 10, traffic_seeds: 2, set: {steps: 10, agent.updates_per_step: 300}}

figures:
  fig4: {study: main, kind: curves, metric: value_loss, agents: [RB-DQN], title: Fig. 4}
  fig5: {study: weight, metric: [delay_slots, jitter_slots, media_delivery_ratio], title: Fig. 5}
  fig6: {study: devices, metric: [ltt, media_delivery_ratio], title: Fig. 6}
  fig7: {study: main, metric: [delay_slots, jitter_slots, media_delivery_ratio], title: Fig. 7}
  parts: {study: parts, metric: ltt}
  additions: {study: additions, metric: ltt}
  plus: {study: plus, metric: [ltt, media_delivery_ratio]}
  optimum: {study: small, metric: ltt}
  city: {study: city, metric: [ltt, media_delivery_ratio]}
  learning: {study: main, kind: curves, metric: ltt, agents: [RB-DQN, RB-DQN-plus, D3QN, DQN]}

claims:
  - {text: The loss converges within 2000 slots, study: main,
     not_testable: "The network, step size and reward's unit are lost, and here updates follow a whole step."}
  - {text: The lowest LTT at every number of devices, study: devices, metric: ltt, agent: RB-DQN, is: lowest,
     than: &rivals [D3QN, DQN, EDF, Random],
     not_testable: &unit "It rests on the reward's unit, which is lost and which we tuned."}
  - {text: LTT rises with the number of devices, study: devices, metric: ltt, agent: RB-DQN, is: rising}
  - {text: The lowest delay at 5 devices, study: main, metric: delay_slots, agent: RB-DQN, is: lowest, than: *rivals,
     not_testable: *unit}
  - {text: The lowest jitter at 5 devices, study: main, metric: jitter_slots, agent: RB-DQN, is: lowest, than: *rivals,
     not_testable: *unit}
  - {text: A delay of 1.93 slots, study: main, metric: delay_slots, agent: RB-DQN, is: near, paper: 1.93,
     not_testable: &lost "The paper's table of periods, deadlines and chances is lost."}
  - {text: A delay of 4.87 slots at random, study: main, metric: delay_slots, agent: Random, is: near, paper: 4.87,
     not_testable: *lost}
  - {text: A jitter of 1.18 slots, study: main, metric: jitter_slots, agent: RB-DQN, is: near, paper: 1.18,
     not_testable: *lost}
  - {text: 98% of media delivered, study: main, metric: media_delivery_ratio, agent: RB-DQN, is: near, paper: 0.98,
     tolerance: 2, not_testable: *lost}
  - {text: A larger weight lowers delay, study: weight, metric: delay_slots, agent: RB-DQN, is: falling}
  - {text: A larger weight lowers jitter, study: weight, metric: jitter_slots, agent: RB-DQN, is: falling}
  - {text: A larger weight lowers media delivery, study: weight, metric: media_delivery_ratio, agent: RB-DQN,
     is: falling}
  - {text: Backtracking lowers LTT, study: parts, metric: ltt, agent: RB-DQN, is: lower, than: No backtracking,
     not_testable: *unit}
  - {text: The plus form has a lower LTT than RB-DQN, by: us, study: main, metric: ltt, agent: RB-DQN-plus, is: lower,
     than: RB-DQN}
  - {text: Spanning bursts lowers RB-DQN's LTT, by: us, study: parts, metric: ltt, agent: Spanning, is: lower,
     than: RB-DQN}
  - {text: Our features lower the plus form's LTT, by: us, study: additions, metric: ltt, agent: RB-DQN-plus,
     is: lower, than: Plus without features}
  - {text: Spanning bursts lowers the plus form's LTT, by: us, study: additions, metric: ltt, agent: RB-DQN-plus,
     is: lower, than: Plus without spanning}
  - {text: "Without backtracking, spanning bursts lowers the plus form's LTT", by: us, study: additions, metric: ltt,
     agent: Plus without backtracking, is: lower, than: Plus without either}
  - {text: Smaller device weights lower the plus form's LTT, by: us, study: additions, metric: ltt, agent: RB-DQN-plus,
     is: lower, than: Plus with device weights 1}
  - {text: Backtracking lowers the plus form's LTT, by: us, study: additions, metric: ltt, agent: RB-DQN-plus,
     is: lower, than: Plus without backtracking}
  - {text: The plus form has a lower LTT than the quiet-gap rule, by: us, study: plus, metric: ltt, agent: RB-DQN-plus,
     is: lower, than: Quiet gap}
  - {text: The plus form is within 10% of the optimum, by: us, study: small, metric: ltt, agent: RB-DQN-plus,
     is: within, than: Optimum, tolerance: 10}
  - {text: The plus form has the lowest LTT in the city, by: us, study: city, metric: ltt,
     agent: RB-DQN-plus for the city, is: lowest}

quick:
  seeds: 2
  set: {steps: 5}
  training: {seeds: 2, episodes: 4, set: {agent.exploration_updates: 1000, agent.annealing_updates: 2000}}
  studies:
    parts: {agents: [RB-DQN, No backtracking, Spanning]}
    additions: null
    devices: {grid: {field.per_rsu: {values: [3, 5]}}}
    plus: {grid: {field.per_rsu: {values: [3, 5, 8]}}}
    small: {set: {field.per_rsu: 2}}
    weight: null
    city: null
