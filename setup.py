"""Puts the app, its pages and its assets inside the wheel. All else is in `pyproject.toml`."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class WithApp(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        target = Path(self.build_lib, "earwire", "_app")
        shutil.rmtree(target, ignore_errors=True)
        for name in ("pages", "assets"):
            shutil.copytree(name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        # Not the whole of .streamlit, where sign-in secrets may lie.
        (target / ".streamlit").mkdir()
        for name in ("app.py", "server.py", ".streamlit/config.toml"):
            shutil.copy(name, target / name)


setup(cmdclass={"build_py": WithApp})
