"""`logitd inspect`."""

import json

from logitd.settings.model import Settings
from logitd.use.chosen import choose, store_at
from logitd.use.description import describe


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    store = store_at(settings.state_dir)
    chosen = choose(store, settings.model)
    described = describe(store, chosen, settings.top)
    if as_json:
        print(json.dumps(described))
    else:
        from logitd.use.display import show

        show(described, chosen.header.summary, chosen.emptiness)
    return 0
