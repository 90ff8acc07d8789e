from darkcli.common.files import Peeked as Peeked  # MOVED
