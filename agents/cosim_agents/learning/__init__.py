"""DQN, DDPG and PPO on NumPy batches of rows, independent of any environment.

A row is one decision: a task, a group, a server or a device. All rows share one network.
`models` makes an agent of them. Torch is loaded only to train a module of your own, or on a GPU.
"""
