title: MDDPG, task migration between edge servers
scenario: mddpg-paper
set: {steps: 200}
seeds: [2, 3, 4, 5, 6]  # settings were chosen on seeds 0 and 1
training: {seeds: 3, episodes: 30, set: {steps: 100}}

agents:
  MDDPG: mddpg
  DDPG: migration-ddpg
  DQN: migration-dqn
  A3C: migration-a3c
  Untrained: {use: mddpg, training: {episodes: 0}}
  Shortest delay: shortest-delay
  Static split: static-split
  Random: random-migration
  No migration: no-migration
  No queues: {use: no-migration, set: {compute.edge.discipline: parallel}}  # a lower bound

studies:
  main: {}
  city:
    scenario: mddpg-city
    set: {steps: 120}
    training: {episodes: 50, traffic_seeds: 4, set: {steps: 60}}
  # The next three evaluate the trainings of `main` at each point.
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
    grid:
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
  learning_rate:
    agents: [MDDPG]
    grid:
      agent.learning_rate: {values: [1e-5, 1e-4, 1e-3, 1e-2, 1e-1], label: Learning rate, log: true}
  discount:
    agents: [MDDPG]
    grid:
      agent.discount: {values: [0.001, 0.5, 0.99], label: Discount}
  exploration:
    agents: [MDDPG]
    grid:
      agent.noise_end: {values: [0.001, 0.01, 0.1], label: Exploration, log: true}

metrics:
  p95_response_s: 95th percentile of delay (s)
  tasks_migrated: Tasks migrated

figures:
  fig3: {study: learning_rate, metric: mean_response_s, log: true, title: "Fig. 3: learning rate"}
  fig4: {study: discount, metric: mean_response_s, title: "Fig. 4: discount"}
  fig5: {study: exploration, metric: mean_response_s, title: "Fig. 5: exploration"}
  fig6: {study: main, kind: curves, metric: mean_response_s, agents: [MDDPG, DDPG, DQN, A3C], title: "Fig. 6: training"}
  fig7: {study: size, metric: mean_response_s, title: "Fig. 7: task size"}
  fig8: {study: speed, metric: mean_response_s, title: "Fig. 8: server speed"}
  fig9: {study: servers, metric: mean_response_s, title: "Fig. 9: number of servers"}
  paper: {study: main, metric: mean_response_s, log: true, title: The paper's setting}
  city: {study: city, metric: [mean_response_s, success_rate], title: Helsinki}

claims:
  - {text: The lowest delay at every task size, study: size, metric: mean_response_s, agent: MDDPG,
     is: lowest, than: [DQN, A3C]}
  - {text: Delay grows more slowly with task size than DQN's, study: size,
     metric: mean_response_s, agent: MDDPG, is: slower_growth, than: DQN}
  - {text: The lowest delay at every server speed, study: speed,
     metric: mean_response_s, agent: MDDPG, is: lowest, than: [DQN, A3C]}
  - {text: The lowest delay at every server count, study: servers,
     metric: mean_response_s, agent: MDDPG, is: lowest, than: [DQN, A3C]}
  - {text: Delay changes little with the server count, study: servers,
     metric: mean_response_s, agent: MDDPG, is: flat, tolerance: 25}
  - {text: A3C does not settle, study: main, metric: late_spread.mean_response_s, agent: A3C, is: higher, than: MDDPG}
  - {text: 0.001 is the best learning rate, study: learning_rate,
     metric: mean_response_s, agent: MDDPG, is: lowest_at, paper: 1e-3}
  - {text: 0.001 is the best discount, study: discount,
     metric: mean_response_s, agent: MDDPG, is: lowest_at, paper: 0.001}
  - {text: 0.01 is the best exploration, study: exploration,
     metric: mean_response_s, agent: MDDPG, is: lowest_at, paper: 0.01}
  # The rest are ours.
  - {text: The three additions improve on plain DDPG, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: DDPG}
  - {text: Lower delay than random migration, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: Random}
  - {text: Lower delay than its untrained network, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: Untrained}
  - {text: Lower delay than the best static split, study: main,
     metric: mean_response_s, agent: MDDPG, is: lower, than: Static split}
  - {text: Within 5% of shortest expected delay, study: main,
     metric: mean_response_s, agent: MDDPG, is: within, than: Shortest delay}
  - {text: Within 5% of shortest expected delay in the city, study: city,
     metric: mean_response_s, agent: MDDPG, is: within, than: Shortest delay}

quick:
  set: {steps: 100}
  seeds: [2, 3]
  training: {seeds: 2, episodes: 15}
  studies: {city: null, speed: null, servers: null, learning_rate: null, discount: null, exploration: null}
