from darkcli.draw.boxes import class_colour as class_colour  # MOVED
from darkcli.draw.maps import coloured as coloured  # MOVED
from darkcli.draw.maps import stretched as stretched  # MOVED
