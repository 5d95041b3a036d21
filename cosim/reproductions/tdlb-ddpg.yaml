# Each learner is trained at 800 vehicles, and those trainings serve every point of every study.
# The published results come from `--map` with a map of the paper's size; adlershof is congested at these counts.
title: TDLB-DDPG, offloading dependent vehicle tasks
scenario: tdlb-ddpg-paper
set: {traffic.vehicles: 800}
seeds: 3
training: {seeds: 3, episodes: 20, traffic_seeds: 2, set: {steps: 10}}

agents:
  TDLB-DDPG: tdlb-ddpg
  DQN: dqn
  DDPG: ddpg
  Greedy: greedy
  Greedy, merging: {use: greedy, merge: true}
  HEFT: heft
  Random: random
  Local: local
  No classes: {use: tdlb-ddpg, classify: false}
  No merging: {use: tdlb-ddpg, merge: false}
  Untrained actor: {use: tdlb-ddpg, training: {episodes: 0}}
  No RSU weights: {use: tdlb-ddpg, balance: false}
  No GPI: {use: tdlb-ddpg, order: false}
  Strict bypass: {use: tdlb-ddpg, bypass_limit: null}
  Whole groups: {use: tdlb-ddpg, per_task: false}
  To the letter: {use: tdlb-ddpg, bypass_limit: null, per_task: false, rsu_draws: 1}

studies:
  main:
    agents: [TDLB-DDPG, DQN, DDPG, "Greedy, merging", Greedy, HEFT, Random, Local]
    seeds: 5
  vehicles:
    agents: &swept [TDLB-DDPG, DQN, DDPG, "Greedy, merging", Random, Local]
    grid:
      traffic.vehicles: {values: [600, 700, 800, 900, 1000], label: Vehicles}
  tasks:
    agents: *swept
    grid:
      tasks:
        label: Tasks per vehicle
        unit: 1/s
        values: [8, 11, 14, 17, 20]
        set:
          workload.rate_scale: [0.571, 0.786, 1, 1.214, 1.429]
  deadline:
    agents: *swept
    grid:
      workload.deadline_s: {values: [3.0, 3.3, 3.6, 3.9, 4.2, 4.5], label: Deadline, unit: s}
  ablation:
    agents:
      [TDLB-DDPG, No classes, No merging, Untrained actor, No RSU weights, No GPI, Strict bypass, Whole groups,
       To the letter]
  no_saving:
    agents: [TDLB-DDPG, DQN, DDPG, Greedy]
    set: {compute.dispatch_cycles: 0, compute.common_work: 0}

figures:
  fig4: {study: main, kind: curves, metric: total_reward, agents: [TDLB-DDPG, DQN, DDPG], title: Fig. 4}
  fig5: {study: main, metric: mean_response_s, log: true, title: Fig. 5}
  fig6: {study: vehicles, metric: mean_response_s, log: true, title: Fig. 6}
  fig6_leaders:
    {study: vehicles, metric: [mean_response_s, mean_load], agents: [TDLB-DDPG, DQN, DDPG, "Greedy, merging"],
     title: "Fig. 6 and 8, without random and local"}
  fig7: {study: tasks, metric: mean_response_s, log: true, title: Fig. 7}
  fig8: {study: vehicles, metric: mean_load, title: Fig. 8}
  fig9: {study: tasks, metric: mean_load, title: Fig. 9}
  fig10: {study: deadline, metric: success_rate, title: Fig. 10}
  ablation: {study: ablation, metric: [mean_response_s, mean_load], title: Ablation}
  no_saving: {study: no_saving, metric: mean_response_s, title: With nothing to save by merging}

claims:
  - {text: Response 21.4% below DQN, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lower,
     than: DQN, paper: 21.4}
  - {text: Response 22.5% below DDPG, study: main, metric: mean_response_s, agent: TDLB-DDPG,
     is: lower, than: DDPG, paper: 22.5}
  - {text: Response 45% below random, study: main, metric: mean_response_s, agent: TDLB-DDPG,
     is: lower, than: Random, paper: 45}
  - {text: Response 54.1% below local, study: main, metric: mean_response_s, agent: TDLB-DDPG,
     is: lower, than: Local, paper: 54.1}
  - {text: "Ours: response below greedy", study: main, metric: mean_response_s, agent: TDLB-DDPG,
     is: lower, than: Greedy}
  - {text: "Ours: response below greedy with merging", study: main, metric: mean_response_s, agent: TDLB-DDPG,
     is: lower, than: "Greedy, merging"}
  - {text: "Ours: below greedy with no saving from merging", study: no_saving, metric: mean_response_s,
     agent: TDLB-DDPG, is: lower, than: Greedy}
  - {text: "Ours: below DDPG with no saving from merging", study: no_saving, metric: mean_response_s,
     agent: TDLB-DDPG, is: lower, than: DDPG}
  - {text: Lowest response at every vehicle count, study: vehicles, metric: mean_response_s, agent: TDLB-DDPG,
     is: lowest, than: &papers [DQN, DDPG, Random, Local]}
  - {text: Lowest response at every task rate, study: tasks, metric: mean_response_s, agent: TDLB-DDPG, is: lowest,
     than: *papers}
  - {text: Slower growth with vehicles, study: vehicles, metric: mean_response_s, agent: TDLB-DDPG, is: slower_growth,
     than: &offloaders [DQN, DDPG, Random]}
  - {text: Slower growth with tasks, study: tasks, metric: mean_response_s, agent: TDLB-DDPG, is: slower_growth,
     than: *papers}
  - {text: Lowest RSU load at every vehicle count, study: vehicles, metric: mean_load, agent: TDLB-DDPG, is: lowest,
     than: *offloaders}
  - {text: Lowest RSU load at every task rate, study: tasks, metric: mean_load, agent: TDLB-DDPG, is: lowest,
     than: *offloaders}
  - {text: Highest success rate at every deadline, study: deadline, metric: success_rate, agent: TDLB-DDPG,
     is: highest, than: *papers}
  - {text: Converges near episode 700, study: main, metric: convergence_episode.total_reward, agent: TDLB-DDPG,
     is: near, paper: 700}
  - {text: Converges 30% sooner than DDPG, study: main, metric: convergence_episode.total_reward, agent: TDLB-DDPG,
     is: lower, than: DDPG, paper: 30}

quick:
  set: {traffic.vehicles: 200, steps: 10}
  seeds: 2
  training: {seeds: 2, episodes: 8, traffic_seeds: 1}
  studies:
    main: {seeds: 2}
    vehicles: {grid: {traffic.vehicles: {values: [200, 300]}}}
    deadline: {grid: {workload.deadline_s: {values: [3.0, 4.5]}}}
    ablation: {agents: [TDLB-DDPG, No merging, Untrained actor]}
