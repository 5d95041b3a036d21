# Each learner is trained once for each of three seeds, and those trainings serve every point of every study.
# The city studies use the shipped weights.
title: TDLB-DDPG, offloading dependent vehicle tasks
scenario: tdlb-ddpg-paper
seeds: 3
training: {seeds: 3, traffic_seeds: 4}

agents:
  TDLB-DDPG:
    use: tdlb-ddpg
    # The paper's agent is one RSU. So its 2000 episodes have 6 RSUs in place of 40, with 15 vehicles each as before.
    training: &few {set: {sites.rsus: 6, radio.rsu_range_m: 520, traffic.vehicles: 90}}
  DQN: {use: dqn, training: *few}
  DDPG: {use: ddpg, training: *few}
  Random: random-tier
  Local: local
  TDLB-DDPG-plus: tdlb-ddpg-plus
  Cost sum: cost-sum
  Cost sum, merging: {use: cost-sum, merge: true}
  Greedy: greedy
  Greedy, merging: {use: greedy, merge: true}
  HEFT: heft
  Untrained TDLB-DDPG: {use: tdlb-ddpg, training: {episodes: 0}}
  TDLB-DDPG, shipped: {use: tdlb-ddpg, training: null}
  DQN, shipped: {use: dqn, training: null}
  DDPG, shipped: {use: ddpg, training: null}
  TDLB-DDPG-plus, shipped: {use: tdlb-ddpg-plus, training: null}

studies:
  main:
    agents:
      [TDLB-DDPG, DQN, DDPG, Random, Local, TDLB-DDPG-plus, Cost sum, "Cost sum, merging", Greedy, "Greedy, merging",
       HEFT, Untrained TDLB-DDPG]
    seeds: 5
    set: {metrics.cost_bound_s: "cosim_agents.tdlb_ddpg.bound:cost_bound_s"}
  vehicles:
    agents: &swept [TDLB-DDPG, DQN, DDPG, Random, Local, "Cost sum, merging"]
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
  no_saving:
    agents: [TDLB-DDPG, DQN, DDPG, TDLB-DDPG-plus, Cost sum]
    set: {compute.dispatch_cycles: 0, compute.common_work: 0}
  rules:
    agents: [TDLB-DDPG]
    retrain: false
    grid:
      without:
        label: Left out after training
        values: [nothing, RSU weights, GPI]
        set:
          agent.balance: [true, false, true]
          agent.order: [true, true, false]
  additions:
    agents: [TDLB-DDPG-plus]
    retrain: false
    grid: &additions
      change:
        label: Changed after training
        values: [nothing, whole groups, strict bypass, one draw, deadline mask]
        set:
          agent.per_task: [true, false, true, true, true]
          agent.bypass_limit: [1.25, 1.25, null, 1.25, 1.25]
          agent.rsu_draws: [4, 4, 4, 1, 4]
          agent.deadline_mask: [false, false, false, false, true]
  city:
    scenario: tdlb-ddpg-city
    seeds: 5
    agents:
      ["TDLB-DDPG, shipped", "DQN, shipped", "DDPG, shipped", Random, Local, "TDLB-DDPG-plus, shipped", Cost sum,
       "Cost sum, merging", Greedy, "Greedy, merging", HEFT]
  city_additions:
    scenario: tdlb-ddpg-city
    agents: ["TDLB-DDPG-plus, shipped"]
    grid: *additions

metrics:
  metrics.cost_bound_s: Lower bound on the cost (s)

figures:
  fig4: {study: main, kind: curves, metric: rsu_reward, agents: [TDLB-DDPG, DQN, DDPG], title: Fig. 4}
  fig5: {study: main, metric: [mean_response_s, mean_cost_s], title: Fig. 5}
  fig6: {study: vehicles, metric: mean_response_s, log: true, title: Fig. 6}
  fig7: {study: tasks, metric: mean_response_s, log: true, title: Fig. 7}
  fig8: {study: vehicles, metric: mean_load, title: Fig. 8}
  fig9: {study: tasks, metric: mean_load, title: Fig. 9}
  fig10: {study: deadline, metric: success_rate, title: Fig. 10}
  no_saving: {study: no_saving, metric: mean_cost_s, title: With nothing to save by merging}
  rules: {study: rules, metric: [mean_cost_s, success_rate, mean_load], title: Two of the paper's rules}
  additions: {study: additions, metric: [mean_cost_s, success_rate], title: Our additions}
  city: {study: city, metric: [mean_cost_s, success_rate], title: Helsinki}
  city_additions: {study: city_additions, metric: [mean_cost_s, success_rate], title: Our additions in Helsinki}

claims:
  - {text: Lowest response, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lowest,
     than: &papers [DQN, DDPG, Random, Local]}
  - {text: Response 21.4% below DQN, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lower, than: DQN,
     paper: 21.4, not_testable: &saving "The size of the lead rests on what merging saves and on the path to the cloud, which the paper does not give"}
  - {text: Response 22.5% below DDPG, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lower, than: DDPG,
     paper: 22.5, not_testable: *saving}
  - {text: Response 45% below random, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lower, than: Random,
     paper: 45, not_testable: &load "The size of the lead rests on the cycles per bit and the length of a run, which the paper does not give"}
  - {text: Response 54.1% below local, study: main, metric: mean_response_s, agent: TDLB-DDPG, is: lower, than: Local,
     paper: 54.1, not_testable: *load}
  - {text: Lowest response at every vehicle count, study: vehicles, metric: mean_response_s, agent: TDLB-DDPG,
     is: lowest, than: *papers}
  - {text: Lowest response at every task rate, study: tasks, metric: mean_response_s, agent: TDLB-DDPG, is: lowest,
     than: *papers}
  # Local is left out where it cannot change with the vehicles, and where it loads no RSU.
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
  - {text: Success rises with the deadline, study: deadline, metric: success_rate, agent: TDLB-DDPG, is: rising}
  - {text: Highest reward, study: main, metric: total_reward, agent: TDLB-DDPG, is: highest, than: [DQN, DDPG]}
  - {text: Converges near episode 700, study: main, metric: convergence_episode.rsu_reward, agent: TDLB-DDPG, is: near,
     paper: 700, not_testable: &pace "It rests on the length of an episode and on the exploration, which the paper does not give"}
  - {text: DQN converges near episode 600, study: main, metric: convergence_episode.rsu_reward, agent: DQN, is: near,
     paper: 600, not_testable: *pace}
  - {text: DDPG converges near episode 1000, study: main, metric: convergence_episode.rsu_reward, agent: DDPG, is: near,
     paper: 1000, not_testable: *pace}
  - {text: DQN's reward swings more than DDPG's, study: main, metric: late_spread.rsu_reward, agent: DQN, is: higher,
     than: DDPG, not_testable: *pace}

  - {text: Training lowers the cost, by: us, study: main, metric: mean_cost_s, agent: TDLB-DDPG, is: lower,
     than: Untrained TDLB-DDPG}
  - {text: The paper's form costs less than greedy, by: us, study: main, metric: mean_cost_s, agent: TDLB-DDPG,
     is: lower, than: Greedy}
  - {text: It costs less than DDPG where merging saves nothing, by: us, study: no_saving, metric: mean_cost_s,
     agent: TDLB-DDPG, is: lower, than: DDPG}
  - {text: Plus costs less than the paper's form, by: us, study: main, metric: mean_cost_s, agent: TDLB-DDPG-plus,
     is: lower, than: TDLB-DDPG}
  - {text: Plus costs less than the untrained sum of its features, by: us, study: main, metric: mean_cost_s,
     agent: TDLB-DDPG-plus, is: lower, than: "Cost sum, merging"}

quick:
  set: {sites.rsus: 6, radio.rsu_range_m: 520, traffic.vehicles: 90}
  seeds: 2
  training: {seeds: 2, episodes: 8, traffic_seeds: 1}
  studies:
    main: {seeds: 2}
    vehicles: {grid: {traffic.vehicles: {values: [90, 150]}}}
    deadline: {grid: {workload.deadline_s: {values: [3.0, 4.5]}}}
    city: null
    city_additions: null
