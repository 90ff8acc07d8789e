from darkcli.draw.maps import enlarged as enlarged  # MOVED
from darkcli.draw.maps import overlay as overlay  # MOVED
from darkcli.draw.maps import peaking_at_1 as peaking_at_1  # MOVED
from darkcli.draw.maps import softened as softened  # MOVED
