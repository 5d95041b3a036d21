description: The city where tasks can be split and CPUs slowed down, and a joule on the device weighs as much as a second
extends: city
agents: {best-split: {}}
objective: {delay_weight: 1, energy_weight: 1}
compute:
  # A phone's battery, scaled down so that two minutes of local computing would empty it.
  pedestrian: {battery_j: 40, idle_power_w: 0.05, harvest_w: [0, 0.1]}
