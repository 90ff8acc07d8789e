"""Plain records of what a cfg says and what its network is. No weights are needed."""
