"""How two cfgs, or two checkpoints, differ."""
