from darkcli.draw.maps import feature_maps as feature_maps  # MOVED
from darkcli.draw.maps import first_filters as first_filters  # MOVED
from darkcli.draw.maps import kernels as kernels  # MOVED
from darkcli.draw.maps import tile as tile  # MOVED
