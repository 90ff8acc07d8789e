from darkcli.common.wording import bytes_text as bytes_text  # MOVED
from darkcli.common.wording import parse_bytes as parse_bytes  # MOVED
from darkcli.common.wording import plural as plural  # MOVED
