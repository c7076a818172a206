"""What `forked` has loaded before it forks. It must start no thread."""

from logitd.commands import check, export, inspect, predict, run, train  # noqa: F401
from logitd.decode.decoder import Decoder
from logitd.run.training import warm_up
from logitd.settings.model import ModelSettings
from tests.support import forked  # noqa: F401

warm_up(ModelSettings())
Decoder(ModelSettings()).warm_up("json")
