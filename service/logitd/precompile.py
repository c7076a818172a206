"""`python -m logitd.precompile` makes the bundle of kernels that lets a container start without compiling."""

import os
import shutil
import tempfile
from pathlib import Path

from logitd import process
from logitd.compiled import bundle


def main() -> None:
    features = bundle.common_features()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        os.environ["NUMBA_CPU_NAME"] = "generic"
        os.environ["NUMBA_CPU_FEATURES"] = ",".join(f"+{name}" for name in features)
        process.prepare(stoppable=False)
        from logitd.commands.rehearsal import rehearse  # only now, since numba reads those at its import

        rehearse()
        folder = bundle.folder_for(features)
        folder.mkdir(parents=True, exist_ok=True)
        for kernel in Path(cache).rglob(f"*{bundle.SUFFIX}"):
            shutil.copy(kernel, folder)


if __name__ == "__main__":
    main()
