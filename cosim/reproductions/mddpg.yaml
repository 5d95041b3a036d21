title: MDDPG, task migration between edge servers
scenario: mddpg-paper
set: {steps: 200}
seeds: [2, 3, 4, 5, 6]  # settings were chosen on seeds 0 and 1, with training seeds 100 and 101
training: {seeds: 3, episodes: 1000, set: {steps: 10}}

agents:
  MDDPG: mddpg
  MDDPG-plus: {use: mddpg-plus, training: &plus {episodes: 30, traffic_seeds: 4, set: {steps: 100}}}
  DQN: migration-dqn
  A3C: migration-a3c
  DDPG: migration-ddpg
  Untrained: {use: mddpg, training: {episodes: 0}}
  Shortest delay: shortest-delay
  Static split: static-split
  Random: random-migration
  No migration: no-migration
  No queues: {use: no-migration, set: {compute.edge.discipline: parallel}}  # a lower bound
  Plain state: {use: mddpg-plus, detailed_state: false, training: *plus}
  Common reward: {use: mddpg-plus, own_reward: false, training: *plus}
  No hindsight: {use: mddpg-plus, hindsight: false, training: *plus}
  No penalty: {use: mddpg-plus, saturation_penalty: 0, training: *plus}

studies:
  main:
    agents: &compared [MDDPG, MDDPG-plus, DQN, A3C, DDPG, Untrained, Shortest delay, Static split, Random, No migration,
                       No queues]
  city:
    scenario: mddpg-city
    agents: *compared
    set: {steps: 120}
    training: {traffic_seeds: 16}
  additions:  # the plus form, less one addition at a time
    agents: [MDDPG-plus, Plain state, Common reward, No hindsight, No penalty]
  # The next four evaluate the trainings of `main` at each point.
  size:
    agents: [MDDPG, DQN, A3C, Shortest delay]
    grid:
      size: {label: Mean task size, unit: MB, values: [1.4, 2.1, 2.8, 3.5], set: {workload.size_scale: [0.5, 0.75, 1, 1.25]}}
  speed:
    agents: [MDDPG, DQN, A3C, Shortest delay]
    grid:
      speed: {label: Server speed, unit: GHz, values: [5, 6, 8, 10], set: {compute.edge.cpu_hz: [5e9, 6e9, 8e9, 10e9]}}
  servers:
    agents: [MDDPG, DQN, A3C, Shortest delay]
    grid: &servers
      servers:  # always 45 devices, and so the same number of tasks
        label: Servers
        values: [8, 10, 12, 14]
        set:
          sites.grid.columns: [4, 5, 6, 7]
          field.per_rsu:
            - [9, 3, 8, 3, 4, 9, 2, 7]
            - [9, 2, 7, 3, 2, 4, 8, 2, 6, 2]
            - [9, 2, 5, 2, 2, 2, 3, 7, 2, 6, 2, 3]
            - [9, 2, 4, 2, 2, 2, 2, 2, 7, 2, 5, 2, 2, 2]
  servers_light:  # with tasks of a quarter of the size
    agents: [MDDPG]
    set: {workload.size_scale: 0.25}
    grid: *servers
  learning_rate:
    agents: [MDDPG]
    grid:
      agent.learning_rate: {values: [1e-5, 1e-4, 1e-3, 1e-2, 1e-1], label: Learning rate, log: true}
  discount:
    agents: [MDDPG]
    grid:
      agent.discount: {values: [0.001, 0.9], label: Discount}

metrics:
  p95_response_s: 95th percentile of delay (s)
  tasks_migrated: Tasks migrated

figures:
  fig3: {study: learning_rate, metric: mean_response_s, log: true, title: "Fig. 3: learning rate"}
  fig4: {study: discount, metric: mean_response_s, kind: bars, title: "Fig. 4: discount"}
  fig6: {study: main, kind: curves, metric: mean_response_s, agents: [MDDPG, DDPG, DQN, A3C], title: "Fig. 6: training"}
  fig7: {study: size, metric: mean_response_s, title: "Fig. 7: task size"}
  fig8: {study: speed, metric: mean_response_s, title: "Fig. 8: server speed"}
  fig9: {study: servers, metric: mean_response_s, title: "Fig. 9: number of servers"}
  paper: {study: main, metric: mean_response_s, log: true, title: The paper's setting}
  city: {study: city, metric: [mean_response_s, success_rate], title: Helsinki}
  additions: {study: additions, metric: mean_response_s, title: Our additions}

claims:
  - {text: The lowest delay at every task size, study: size, metric: mean_response_s, agent: MDDPG,
     is: lowest, than: [DQN, A3C],
     not_testable: &one_load "It rests on our load, and on training at one task size in episodes of 10 slots"}
  - {text: Delay grows more slowly with task size than DQN's, study: size,
     metric: mean_response_s, agent: MDDPG, is: slower_growth, than: DQN,
     not_testable: *one_load}
  - {text: The lowest delay at every server speed, study: speed,
     metric: mean_response_s, agent: MDDPG, is: lowest, than: [DQN, A3C]}
  - {text: Slow servers add little delay, study: speed, metric: mean_response_s, agent: MDDPG, is: flat, tolerance: 25,
     not_testable: &load "It depends on how busy the servers are, and the paper does not give the tasks' sizes"}
  - {text: The lowest delay at every server count, study: servers,
     metric: mean_response_s, agent: MDDPG, is: lowest, than: [DQN, A3C]}
  - {text: Delay changes little with the server count, study: servers,
     metric: mean_response_s, agent: MDDPG, is: flat, tolerance: 25, not_testable: *load}
  - {text: DQN's delay fluctuates with the server count,
     not_testable: "The paper puts this down to its DQN's actions, which it does not define"}
  - {text: A3C settles less well than MDDPG and DQN, study: main, metric: late_spread.mean_response_s, agent: A3C,
     is: highest, than: [MDDPG, DQN]}
  - {text: 0.001 is the best learning rate, study: learning_rate,
     metric: mean_response_s, agent: MDDPG, is: lowest_at, paper: 1e-3}
  - {text: 0.001 is the best discount, study: discount,
     metric: mean_response_s, agent: MDDPG, is: lowest_at, paper: 0.001}
  - {text: 0.01 is the best exploration rate,
     not_testable: &noise "The rate scales the noise on an action that the paper does not define"}
  - {text: "An exploration rate of 0.1 ends near 75 s, and one of 0.001 converges at episode 320", not_testable: *noise}

  - {text: "At a quarter of the load, delay changes little with the server count", by: us, study: servers_light,
     metric: mean_response_s, agent: MDDPG, is: flat, tolerance: 25}
  - {text: MDDPG's three changes improve on plain DDPG, by: us, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: DDPG}
  - {text: MDDPG beats its untrained network, by: us, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: Untrained}
  - {text: MDDPG beats the best static split, by: us, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: Static split}
  - {text: The plus form beats MDDPG, by: us, study: main,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: MDDPG}
  - {text: The plus form beats shortest expected delay, by: us, study: main,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: Shortest delay}
  - {text: The plus form beats shortest expected delay in the city, by: us, study: city,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: Shortest delay}
  - {text: The detailed state helps, by: us, study: additions,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: Plain state}
  - {text: A reward for each decision helps, by: us, study: additions,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: Common reward}
  - {text: Hindsight helps, by: us, study: additions,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: No hindsight}
  - {text: The penalty on the logits helps, by: us, study: additions,
     metric: mean_response_s, agent: MDDPG-plus, is: lower, than: No penalty}

quick:
  set: {steps: 100}
  seeds: [2, 3]
  training: {seeds: 2, episodes: 60}
  agents: {MDDPG-plus: {training: {episodes: 6}}}
  studies: {city: null, additions: null, speed: null, servers: null, servers_light: null, learning_rate: null,
            discount: null}
