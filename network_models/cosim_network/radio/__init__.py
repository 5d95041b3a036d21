"""From the positions of devices and sites to the rate of each link. `channel.Channel` is the way in."""
