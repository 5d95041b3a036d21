"""DQN, DDPG and PPO on NumPy batches of rows, independent of any environment.

A row is one decision: a task, a group, a server or a device. All rows share one network.
`models` makes an agent of them. Only training loads torch, so acting on trained weights starts at once.
"""
