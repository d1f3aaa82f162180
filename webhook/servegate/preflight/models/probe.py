"""Each model of a release: is it there, can it be fetched, and will its server load it."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from importlib.util import find_spec

import orjson

from servegate.engine.cluster import Unreadable
from servegate.engine.details import Figures
from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review, Rule
from servegate.objects.edits import unsafe
from servegate.objects.redaction import shown_uri
from servegate.objects.wording import counted, quoted, suggestion
from servegate.platform.expansion.models import MODELS, Downloader, Model, Server
from servegate.preflight.http import NotAsked
from servegate.preflight.models import gpu_fit, layouts, mlflow, sizes, transformers, web
from servegate.preflight.models.contents import (
    MOST_FILES,
    Contents,
    Missing,
    shown_size,
)
from servegate.preflight.models.llm import Llm
from servegate.preflight.session import Session, not_asked
from servegate.rules.preflight.models import FOUND, LAYOUT, MISSING, PYTHON, SIZE, TOKEN
from servegate.systems.catalog import expansion_of

Said = Iterator[tuple[Rule, Problem]]
_LIBRARIES = ("obstore", "huggingface_hub")
_NO_EXTRA = "models in buckets and on the Hub need `pip install 'servegate[preflight]'`"
_MOST_MODELS = 50


def look_at_models(review: Review, session: Session) -> Said:
    models = [
        model
        for model in expansion_of(review)[MODELS]
        # A local path is in the server's image.
        if model.obstacle or ("://" in model.uri and not model.uri.startswith("file:"))
    ]
    for said in session.map(lambda m: _Look(review, session, m).said(), models[:_MOST_MODELS]):
        yield from said
    if len(models) > _MOST_MODELS:
        yield not_asked(models[_MOST_MODELS].field, f"models after the first {_MOST_MODELS}")


class _Look:
    """The checks of one model."""

    def __init__(self, review: Review, session: Session, model: Model) -> None:
        self._review, self._session, self._model = review, session, model
        self._uri = shown_uri(model.uri)
        self._rows: gpu_fit.Rows = []
        self._contents: Contents | None = None
        # What is being asked, for when it cannot be. It completes "not asked: ...".
        self._question = f"what {self._uri} holds"

    def said(self) -> list[tuple[Rule, Problem]]:
        found: list[tuple[Rule, Problem]] = []
        try:
            with self._session.progress(f"Looking at {self._uri}"):
                for said in self._looked():
                    found.append(said)
        except Missing as missing:
            problem = self._problem(str(missing), missing.fix, missing.meant)
            is_certain = missing.is_certain and self._model.downloader is not Downloader.OTHER
            found.append((MISSING, replace(problem, uncertain=not is_certain)))
        except Unreadable as error:
            found.append(not_asked(self._model.field, f"{self._question}: {error}"))
        has_faults = any(rule in (LAYOUT, MISSING) for rule, _ in found)
        if (contents := self._contents) and not has_faults:
            least = "" if contents.is_whole else "at least "
            size = counted(len(contents.files), "file")
            size += f" of {shown_size(contents.size)}" * contents.has_sizes
            details = (Figures(tuple(self._rows)),) if self._rows else ()
            found.append((FOUND, replace(self._problem(f"has {least}{size}"), details=details)))
        return found

    def _problem(self, words: str, fix: str = "", meant: str = "") -> Problem:
        field, remedy = self._model.field, None
        if meant and field.text == self._model.uri == self._uri:
            remedy = unsafe(field.set(meant))
        message = f"{self._uri} {words}"
        return Problem(field, message, suggestion(shown_uri(meant), fix), self._uri, remedy=remedy)

    def _looked(self) -> Said:
        model = self._model
        scheme, _, rest = model.uri.partition("://")
        is_azure = scheme == "https" and rest.partition("/")[0].endswith(".blob.core.windows.net")
        if model.obstacle:
            raise NotAsked(model.obstacle)
        if scheme in ("s3", "gs", "hf") or is_azure:
            if not all(map(find_spec, _LIBRARIES)):
                yield not_asked(model.field, _NO_EXTRA, once=True)
                return
            yield from self._on_hub() if scheme == "hf" else self._in_bucket()
        elif scheme in ("http", "https"):
            yield from self._on_web()
        else:
            raise NotAsked("only S3, GCS, Azure Blob, HTTP and the Hugging Face Hub can be listed")
        if self._contents is not None:
            self._contents = _downloaded(self._contents, model)
            yield from self._size_and_layout(self._contents)

    def _in_bucket(self) -> Said:
        from servegate.preflight.models.buckets import contents_of

        self._contents = found = contents_of(self._session, self._model)
        if found.strays:
            words = f"is a prefix to KServe, which downloads {quoted(found.strays)} with it"
            problem = self._problem(words, meant=f"{self._model.uri}/")
            yield SIZE, replace(problem, fix="End the URI with a slash.")

    def _on_hub(self) -> Said:
        from servegate.preflight.models.hub import repository_of

        model = self._model
        restriction, self._contents = repository_of(self._session, model)
        if restriction and model.has_credentials is False:
            words = f"{restriction}, and no token is seen to reach its download"
            yield TOKEN, self._problem(words, model.how_to_give_token)
        elif restriction and model.has_credentials is None:
            why = "its ServiceAccount or a Secret that may hold one is not among the files"
            yield not_asked(model.field, f"whether the download of {self._uri} has a token: {why}")
        if self._contents is None:
            raise NotAsked(f"it {restriction}; set HF_TOKEN to a token that may read it")

    def _on_web(self) -> Said:
        model = self._model
        if self._uri.endswith(".git"):
            raise NotAsked("a Git repository cannot be listed")
        if ".file.core.windows.net/" in model.uri:
            raise NotAsked("an Azure file share cannot be listed")
        contents, refusal = web.file_of(self._session, model)
        if refusal and model.downloader is Downloader.KSERVE:
            yield LAYOUT, self._problem(refusal, "Serve the file itself, with that content type.")
        else:
            self._contents = contents

    def _size_and_layout(self, contents: Contents) -> Said:
        model = self._model
        served = contents.below(model.folder)
        is_packed = len(contents.files) == 1 and all(
            name.endswith(web.ZIPS + web.TARS) for name in contents.files
        )
        obstacle = ""
        if is_packed and model.downloader is Downloader.KSERVE:
            obstacle = "it is an archive, which only a download would open"
        elif not contents.is_whole:
            obstacle = f"it has more than {MOST_FILES:,} files"
        known = {server: layouts.layout_of(server, model) for server in model.servers}
        possible = {server: layout for server, layout in known.items() if layout}
        if obstacle or model.downloader is Downloader.OTHER:
            possible = {}
        server = next((key for key, layout in possible.items() if layout.loaded(served)), None)
        loaded = (
            sum(served.files[path] for path in possible[server].loaded(served)) if server else 0
        )
        if contents.has_sizes:
            yield from self._sized(contents.size, loaded)
        else:
            yield not_asked(model.field, f"the size of {self._uri}: its host does not tell it")
        self._question = f"whether {self._uri} suits its server"
        if obstacle and model.servers:
            raise NotAsked(obstacle)
        if not possible:
            self._rows.append(("layout", "not checked: what its server loads is not known"))
        elif server is None:
            yield LAYOUT, self._unrecognised(*next(iter(possible.items())), served, is_packed)
        else:
            self._rows.insert(0, ("server", server))
            for fault in possible[server].faults(served, model):
                yield LAYOUT, self._problem(*fault)
            yield from self._python(served)
            if server in (Server.VLLM, Server.TRANSFORMERS) and transformers.CONFIG in served.files:
                yield from self._as_llm(server, served, loaded)

    def _unrecognised(
        self, server: Server, layout: layouts.Layout, served: Contents, is_packed: bool
    ) -> Problem:
        model = self._model
        held = quoted([*served.names, *(f"{name}/" for name in served.folders)]) or "nothing"
        place = f" in {model.folder}/" if model.folder else ""
        words = f"has {held}{place}, and {server} needs {layout.needs}"
        can_move = not model.folder and model.uri.startswith(("s3:", "gs:", "https:"))
        base = model.uri.rstrip("/")
        # Without the slash, KServe would download all that starts alike.
        slash = "/" if model.uri.endswith("/") or server in layouts.VERSIONED else ""
        if inner := layouts.deeper(layout, served):
            meant = f"{base}/{inner[0]}{slash}" if can_move and len(inner) == 1 else ""
            return self._problem(words, f"The model is deeper, in {quoted(inner)}.", meant)
        if can_move and (levels := layouts.levels_up(layout, served, model.uri)):
            return self._problem(words, meant=base.rsplit("/", levels)[0] + slash)
        if is_packed:
            return self._problem(words, "Store it unpacked: rclone opens no archive.")
        if "adapter_config.json" in served.files:
            return self._problem(words, "This is an adapter. Merge it, or serve its base model.")
        return self._problem(words)

    def _sized(self, downloaded: int, loaded: int) -> Said:
        for limit in sizes.limits(self._review, self._model, downloaded, loaded):
            needed, size = shown_size(limit.needed), shown_size(limit.size)
            if limit.needed <= limit.size:
                self._rows.append((limit.title, f"{size}, for {needed}"))
                continue
            problem = self._problem(f"takes {needed}, and {limit.title} is {size}, so {limit.then}")
            problem = replace(problem, subject=limit.title, fix=limit.fix)
            yield SIZE, sizes.located(self._model, limit.field, problem)

    def _python(self, served: Contents) -> Said:
        if other := mlflow.other_python(served, self._model):
            words = f"was saved under Python {other.saved}, and the server has {other.served}"
            words += ", which cannot run its pickled code" * other.is_pickled_code
            action = None if other.is_pickled_code else Action.AUDIT
            yield PYTHON, replace(self._problem(words), action=action)

    def _as_llm(self, server: Server, served: Contents, weights: int) -> Said:
        self._question = f"whether {self._uri} fits the GPUs"
        config = served.json(transformers.CONFIG)
        if isinstance(config, dict) and gpu_fit.runs_vllm(self._model, server, config):
            llm = Llm(config, self._model)
            yield from gpu_fit.argument_problems(self._model, llm)
            if served.has_sizes:
                yield from gpu_fit.memory_problems(
                    self._session, self._model, llm, weights, self._rows
                )


def _patterns(written: str) -> list[str]:
    try:
        listed = orjson.loads(written)
    except orjson.JSONDecodeError:
        listed = written.split(",")
    patterns = (str(one).strip() for one in (listed if isinstance(listed, list) else [listed]))
    return list(filter(None, patterns))


def _downloaded(contents: Contents, model: Model) -> Contents:
    """The contents without the files that KServe's initializer is told to leave out."""
    variables = dict(model.variables)
    allowed = _patterns(variables.get("STORAGE_ALLOW_PATTERNS", "")) or ["*"]
    ignored = _patterns(variables.get("STORAGE_IGNORE_PATTERNS", ""))
    files = {
        path: size
        for path, size in contents.files.items()
        if any(fnmatch(path, pattern) for pattern in allowed)
        and not any(fnmatch(path, pattern) for pattern in ignored)
    }
    return contents if contents.is_file else replace(contents, files=files)
