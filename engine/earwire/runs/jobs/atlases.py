"""Building a model's atlas: at once, or as a job in the queue."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from earwire.atlas.atlas import Atlas
from earwire.atlas.store import no_atlas
from earwire.datasets.dataset import DataOptions
from earwire.datasets.transcribed import Corpus, read_transcribed
from earwire.errors import EarwireError
from earwire.home import folder, home
from earwire.progress import Progress, Report, silent
from earwire.records import Record
from earwire.runs.folder.activity import Watchable
from earwire.runs.jobs.tracking import tracking
from earwire.storage import read_json, write_json
from earwire.windows import remove

_REQUEST = "request.json"


class AtlasRequest(Record):
    """The fields are the options of `earwire atlas --build`."""

    data: str
    model: str
    tier: str | None = None
    columns: dict[str, str] | None = None
    skip_bad: bool | None = None
    language: str | None = None
    random_blocks: bool | None = None
    device: str | None = None
    # Set by the app: a table that came through a browser may name no file outside its dataset.
    confined: bool | None = None

    def corpus(self) -> Corpus:
        options = DataOptions(
            columns=self.columns, skip_bad=bool(self.skip_bad), confined=bool(self.confined)
        )
        return read_transcribed(self.data, options)


def checked(request: AtlasRequest) -> AtlasRequest:
    """With full paths. It refuses what can be refused before the model's weights are read."""
    from earwire.atlas.pieces import label_one
    from earwire.model.checkpoint import Checkpoint, canonical_name

    corpus = request.corpus()
    with_grids = [recording for recording in corpus.recordings if recording.grid]
    if with_grids:
        label_one(with_grids[0], 0, request.tier)  # asks for the tier, if it must
    elif request.tier:
        raise EarwireError(f"--tier is for TextGrids, and {corpus.name} has none.")
    model = canonical_name(request.model)
    shape = Checkpoint(model, language=request.language).shape
    if not shape.medium.is_speech:
        raise no_atlas(model, shape)
    path = Path(request.data).expanduser()
    return request.replaced(
        model=model, data=str(path.resolve()) if path.exists() else request.data
    )


def build_atlas(request: AtlasRequest, report: Report = silent) -> Atlas:
    """For a `checked` request. The atlas is kept in the home, and its model uses it from now on."""
    from earwire.atlas.building import Build
    from earwire.model.devices import choose_device
    from earwire.model.loading import Randomised, load_model
    from earwire.model.model import Model

    device = choose_device(request.device)

    def loaded(randomised: Randomised = None) -> Model:
        return load_model(
            request.model, device, with_head=True, language=request.language, randomised=randomised
        )

    report(Progress("Loading the model", 0, 1))
    model = loaded()
    report(Progress("Loading the model", 1, 1))
    control = loaded("blocks") if request.random_blocks else None
    build = Build(model, request.corpus(), request.tier, control)
    return build.keep(build.run(report))


@dataclass(frozen=True)
class AtlasJob(Watchable):
    """A request that waits or is worked on. Its folder goes when the atlas is made."""

    path: Path

    @classmethod
    def of(cls, request: AtlasRequest) -> "AtlasJob":
        """The same request gives the same job."""
        key = hashlib.sha256(repr(sorted(request.items())).encode()).hexdigest()[:12]
        job = cls(folder("queue", "atlases", key))
        write_json(job.path / _REQUEST, request)
        return job

    @property
    def exists(self) -> bool:
        return (self.path / _REQUEST).is_file()

    @property
    def request(self) -> AtlasRequest:
        return AtlasRequest.from_json(read_json(self.path / _REQUEST))

    @property
    def name(self) -> str:
        request = self.request
        return f"the atlas of {Path(request.model).name} from {Path(request.data).name}"

    def execute(self) -> None:
        with tracking(self, silent) as report:
            build_atlas(self.request, report)
        self.remove()

    def remove(self) -> None:
        if self.is_active:
            raise EarwireError(f"Work on {self.name} is under way.", "Cancel it first.")
        remove(self.path / _REQUEST)
        shutil.rmtree(self.path, ignore_errors=True)  # on Windows, its log may still be open


def atlas_jobs() -> list[AtlasJob]:
    """Those that wait, are worked on, or stopped short."""
    return [AtlasJob(file.parent) for file in sorted(home().glob(f"queue/atlases/*/{_REQUEST}"))]
