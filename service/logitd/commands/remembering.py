"""Taking up the settings that a model remembers, before a command reads anything."""

from logitd.checkpoint.series import checkpoints_at
from logitd.checkpoint.settings import inherited
from logitd.run.rollback import starting_header
from logitd.settings.model import Settings


def remembered(settings: Settings, joins: bool = False) -> Settings:
    """With what the model in --state-dir remembers, for the settings that were left out."""
    if not settings.state_dir:
        return settings
    return inherited(
        settings, starting_header(checkpoints_at(settings.state_dir), settings.roll_back_to), joins
    )
