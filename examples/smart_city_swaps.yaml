title: Smart city, with each plus form swapped for a rule
scenario: smart-city
set: {steps: 60, traffic.backend: replay}
seeds: [2, 3, 4, 5, 6]  # some methods' settings were chosen on seeds 0 and 1
agents:  # LABEL=NAME puts NAME in the place of the scenario's agent LABEL
  All five: rb-dqn=rb-dqn-plus
  Greedy for TDLB-DDPG: tdlb-ddpg=greedy
  K-means for HKDMP: hkdmp=kmeans-greedy
  Largest saving for DQN-TSAO: dqn-tsao=largest-saving
  Shortest delay for MDDPG: mddpg=shortest-delay
  Quiet gap for RB-DQN: rb-dqn=quiet-gap
metrics: {ltt: LTT}
