description: Drivers slow down when their safety tasks miss deadlines, so offloading changes travel time
extends: city
steps: 900
agents: {greedy: {}, cautious-driving: {}}
