"""Finding the first layer at which a port departs from the network, and why."""
