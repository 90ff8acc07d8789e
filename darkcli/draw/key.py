from darkcli.draw.labels import with_key as with_key  # MOVED
