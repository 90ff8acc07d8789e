from darkcli.project.kinds import HEAD as HEAD  # MOVED  # noqa
from darkcli.project.kinds import VIDEO_SUFFIXES as VIDEO_SUFFIXES  # MOVED  # noqa
from darkcli.project.kinds import is_video as is_video  # MOVED  # noqa
from darkcli.project.kinds import is_video_file as is_video_file  # MOVED  # noqa
from darkcli.project.kinds import unwanted_video as unwanted_video  # MOVED  # noqa
