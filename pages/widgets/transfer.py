"""Downloads of a run in every format, its manifest, and the import of another's."""

import json
from functools import partial

import streamlit as st

from earwire.limits import limit
from earwire.runs.folder import Run
from earwire.runs.formats import FORMATS
from earwire.runs.registry import slug
from pages.widgets import frame, runs, text


def downloads(name: str, run: Run) -> None:
    from earwire.runs.export import EXPORTERS

    runs.view(run)  # a damaged run is reported here, not in a download
    text.say(
        "Every plot in the app has SVG, PNG and CSV buttons, and the address bar always holds the "
        "view on the screen. A colleague who imports the zip can open your links."
    )
    formats = list(FORMATS.items())
    for start in range(0, len(formats), 3):
        for column, (format, (suffix, use)) in zip(st.columns(3), formats[start:], strict=False):
            with column.container(border=True, height="stretch", gap="xsmall"):
                content = partial(EXPORTERS[format], run)
                st.download_button(
                    format,
                    content,
                    slug(name) + suffix,
                    on_click="ignore",
                    icon=":material/download:",
                )
                text.say(use, "muted")


def manifest(run: Run) -> None:
    facts = run.methods()
    st.header("For a methods section", anchor=False)
    text.table(
        "Manifest",
        ["What", "Value"],
        [(key, json.dumps(v) if isinstance(v, dict) else v) for key, v in facts.items()],
    )
    content = json.dumps(facts, indent=2, ensure_ascii=False)
    st.download_button(
        "manifest.json", content, "manifest.json", on_click="ignore", icon=":material/download:"
    )


def importer() -> None:
    from earwire.runs.archive import import_run

    size = max(1, round(limit("UPLOAD_MB")))
    upload = st.file_uploader("A zip that earwire exported", "zip", max_upload_size=size)
    if upload and st.button("Import", type="primary"):
        name = import_run(upload.getvalue(), upload.name)
        st.switch_page(frame.PAGES["Circuit"], query_params={"run": name})
