from darkcli.media.headers import PictureHeader as PictureHeader  # MOVED
