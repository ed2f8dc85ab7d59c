"""Copy a finished run into the gallery, with no path of this machine and no audio.

python assets/add_to_gallery.py RUN NAME
"""

import shutil
import sys
from pathlib import Path

from earwire.runs.archive import portable_files
from earwire.runs.registry import find

if __name__ == "__main__":
    run, name = sys.argv[1:]
    files, target = portable_files(find(run)), Path(__file__).parent / "gallery" / name
    shutil.rmtree(target, ignore_errors=True)
    for file, content in files.items():
        if file != "notes.json":
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (target / file).write_bytes(content)
