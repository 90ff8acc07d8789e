from darkcli.media.headers import is_cut_short as is_cut_short  # MOVED
