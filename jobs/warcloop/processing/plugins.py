"""Users' processors: loading them, and carrying their source to tasks on other machines."""

import atexit
import gc
import hashlib
import importlib
import importlib.util
import inspect
import linecache
import os
import sys
import tokenize
from collections.abc import Mapping
from functools import reduce
from types import ModuleType
from typing import Any

import msgspec

from warcloop.errors import UsageError
from warcloop.processing.dependencies import dependencies_of
from warcloop.processing.processor import Processor, create, describe_error, settings_of
from warcloop.rules.decide import DecideRule, DecideSequence, TableRule, brief
from warcloop.settings.coerce import coerce, suggestion
from warcloop.settings.model import Settings

_loading: list[str] = []  # The files whose top level is running now.


def load_processors(
    settings: Settings, sources: Mapping[str, str] | None = None
) -> list[Processor]:
    """The `[[processor]]` entries, made. A text in `sources` stands in for its file or module."""
    processors = []
    for entry in settings.processor:
        # The command's quick exit would not flush a file that a processor has left open.
        atexit.unregister(gc.freeze)
        place, _, name = entry["class"].rpartition(":")
        kind = _find_class(_module(place, sources or {}), place, name)
        processors.append(create(kind, {key: entry[key] for key in entry if key != "class"}))
    return processors


def collect_sources(settings: Settings, stored: Mapping[str, str] | None = None) -> dict[str, str]:
    """The text of each file, and each lone module that is not installed, by its name in `class`.

    `stored` is an earlier result. It serves for a file that is no longer there.
    """
    sources = {}
    for entry in settings.processor:
        place = entry["class"].rpartition(":")[0]
        path = place if place.endswith(".py") else _lone_file(place)
        if stored and place in stored and not (path and os.path.exists(path)):
            sources[place] = stored[place]
        elif path:
            sources[place] = _read(path)
    dependencies_of(sources)  # Says what to install, before an import fails.
    return sources


def entry_for(processor: Processor | type[Processor]) -> dict[str, Any]:
    """The `[[processor]]` entry that makes this class, or one like this instance, in a task."""
    kind = processor if isinstance(processor, type) else type(processor)
    if not issubclass(kind, Processor):
        raise UsageError(f"{kind.__name__} is not a subclass of warcloop.Processor")
    name = kind.__qualname__
    if _loading:
        raise UsageError(_UNGUARDED.format(_loading[-1]))
    if "<locals>" in name:
        raise UsageError(f"tasks cannot load processor {name}; define it at the top of a module")
    module = sys.modules.get(kind.__module__)
    path = getattr(module, "__file__", None) or ""
    if not os.path.isfile(path):
        raise UsageError(f"tasks cannot load processor {name}; save it in a .py file and import it")
    place = kind.__module__
    if place == "__main__" or place.startswith("_warcloop_") or not _is_importable(place):
        if not path.endswith(".py"):
            raise UsageError(f"tasks cannot load processor {name} from {path}; use a .py file")
        place = os.path.abspath(path)
    if kind.__module__ == "__main__":
        _check_guard(place)
    settings = {} if isinstance(processor, type) else settings_of(processor)
    plain = {key: _to_plain(value, f"{name}.{key}") for key, value in settings.items()}
    return {"class": f"{place}:{name}", **plain}


_UNGUARDED = (
    "every task runs {} to load its processor, so the crawl in it must start under "
    '`if __name__ == "__main__":`'
)


def _check_guard(script: str) -> None:
    """Refuse a script that would start its crawl again in each task that loads it."""
    import ast

    frame, line = inspect.currentframe(), None
    while frame:
        if frame.f_globals.get("__name__") == "__main__" and frame.f_code.co_name == "<module>":
            line = frame.f_lineno
        frame = frame.f_back
    for statement in ast.parse(_read(script)).body:
        is_running = line and statement.lineno <= line <= (statement.end_lineno or line)
        is_guard = isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)
        if is_running and not is_guard:
            raise UsageError(_UNGUARDED.format(script))


def _to_plain(value: Any, where: str) -> Any:
    if isinstance(value, DecideSequence):
        return [table for rule in value.rules for table in _to_plain(rule, where)]
    if isinstance(value, TableRule):
        return [coerce(msgspec.to_builtins(value.table), Any, where)]
    if isinstance(value, DecideRule):
        raise UsageError(f"{where} cannot be sent to tasks; set that rule in the processor's class")
    if isinstance(value, set | frozenset):
        value = sorted(value)
    return coerce(os.fspath(value) if isinstance(value, os.PathLike) else value, Any, where)


def _is_importable(name: str) -> bool:
    return _lone_file(name) is not None or "." in name or _spec(name) is not None


def _spec(name: str) -> Any:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


def _lone_file(name: str) -> str | None:
    """The file of a top-level module that tasks on other machines would not have."""
    if "." in name or name in sys.stdlib_module_names:
        return None
    spec = _spec(name)
    if spec is None:
        # The `warcloop` command, unlike `python`, does not import from the current folder.
        return os.path.abspath(f"{name}.py") if os.path.isfile(f"{name}.py") else None
    path = str(spec.origin)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    is_lone = spec.submodule_search_locations is None and path.endswith(".py")
    return path if is_lone and not is_installed else None


def _read(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"cannot read the processor file {path}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise UsageError(f"the processor file {path} is not UTF-8; save it as UTF-8") from None


def _module(place: str, sources: Mapping[str, str]) -> ModuleType:
    try:
        if place in sources:
            return _run(place, sources[place])
        path = place if place.endswith(".py") else _lone_file(place)
        return _run(place, _read(path)) if path else importlib.import_module(place)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        problem = brief(describe_error(error), 300)
        raise UsageError(f"cannot load processors from {place}: {problem}") from error


def _run(place: str, source: str) -> ModuleType:
    """Run a source once, under a name that neither another file nor an edit of it has."""
    name = "_warcloop_" + hashlib.sha256(f"{place}\0{source}".encode()).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)
    path = module.__file__ = place if place.endswith(".py") else f"{place}.py"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    _loading.append(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        _loading.pop()
    return module


def _find_class(module: ModuleType, place: str, name: str) -> type[Processor]:
    try:
        kind: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        known = [key for key, value in vars(module).items() if _is_processor(value)]
        hint = suggestion(name, known) if known else "it holds no processor"
        raise UsageError(f"{place} has no class {name!r}; {hint}") from None
    if not _is_processor(kind):
        raise UsageError(f"{place}:{name} is not a subclass of warcloop.Processor")
    found: type[Processor] = kind
    return found


def _is_processor(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Processor) and value is not Processor
