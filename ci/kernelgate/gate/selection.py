"""Which operators a change can reach, through includes and imports. When in doubt, all of them."""

import ast
import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from kernelgate.build.operators import Settings
from kernelgate.config import Config
from kernelgate.gate.tree import changed_files
from pykernels.compiler.source import find_kernel_file, read_source
from pykernels.runtime.declaration import find_operators


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a repository that a change reaches. With nothing `changed`, that is all of it."""

    base: str | None = None
    #: Why nothing is left out, though a base was given.
    doubt: str | None = None
    reached: tuple[str, ...] = ()
    unreached: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    #: Any test's own kernel may include a header.
    has_header: bool = False
    #: The budget bears on every operator's build, and on nothing else.
    has_budget: bool = False

    @property
    def is_empty(self) -> bool:
        return bool(self.unreached) and not self.reached

    @property
    def why(self) -> str:
        return f"not reached by the change since {self.base}"

    @property
    def record(self) -> dict[str, Any]:
        """The fields by which a result says what was left out, or why nothing was."""
        return {
            "base": self.base if self.changed else None,
            "left_out": dict.fromkeys(self.unreached, self.why),
            "notes": (f"nothing is left out, since {self.doubt}",) if self.doubt else (),
        }


def select(config: Config, base: str) -> Selection:
    """What the working tree's difference from its merge base with `base` can reach."""
    changed = changed_files(config.root, base)
    if not changed:
        return Selection(base=base, doubt=f"the tree does not differ from {base}")
    try:
        inputs = _operator_inputs(config)
    except Exception as error:  # The user's modules ran. The tests will report the same fault in full.
        return Selection(base=base, doubt=f"the operators cannot be read ({type(error).__name__}: {error})")
    budget = (config.root / config.section("build", Settings).budget).resolve()
    others = [name for name in changed if (config.root / name).resolve() != budget]
    reached: set[str] = set()
    for name in others:
        users = {operator for operator, files in inputs.items() if (config.root / name).resolve() in files}
        if not users and not _is_prose(name) and not _is_test(name):
            return Selection(base=base, doubt=f"{name} changed, and may affect any operator")
        reached |= users
    has_header = not all(name.endswith((".py", ".cu")) or _is_prose(name) for name in others)
    if not inputs or (has_header and reached == set(inputs)):
        return Selection(base=base, doubt="the change reaches every operator")
    return Selection(
        base=base,
        reached=tuple(sorted(reached)),
        unreached=tuple(sorted(set(inputs) - reached)),
        changed=tuple(changed),
        has_header=has_header,
        has_budget=others != list(changed),
    )


def _is_prose(name: str) -> bool:
    return PurePosixPath(name).suffix in (".md", ".rst")


def _is_test(name: str) -> bool:
    return PurePosixPath(name).match("test_*.py")


def _operator_inputs(config: Config) -> dict[str, set[Path]]:
    """Each operator's own modules, kernels and headers."""
    if config.operators is None:
        return {}
    modules = _package_modules(config.operators)
    trees = {name: ast.parse(path.read_bytes(), path) for name, path in modules.items()}
    exports = {name: {name.rpartition(".")[2], *_definitions(tree)} for name, tree in trees.items()}
    uses = {name: set(_names_used(tree, config.operators)) for name, tree in trees.items()}
    imports = {name: [other for other in modules if uses[name] & exports[other]] for name in modules}
    own = {name: {path, *_device_files(trees[name], path)} for name, path in modules.items()}
    return {
        name: {file for module in _closure(operator.function.__module__, imports) for file in own[module]}
        for name, operator in find_operators(config.operators).items()
    }


def _package_modules(package: str) -> dict[str, Path]:
    """The package's modules by name. An `__init__.py` is left out: it runs for all, so a change to it is a doubt."""
    spec = importlib.util.find_spec(package)
    return {
        ".".join((package, *path.relative_to(folder).with_suffix("").parts)): path.resolve()
        for folder in (spec and spec.submodule_search_locations) or ()
        for path in Path(folder).rglob("*.py")
        if path.name != "__init__.py"
    }


def _definitions(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name


def _names_used(tree: ast.Module, package: str) -> Iterator[str]:
    """The names that a module takes from its own top-level package, be it by `import` or as `pk.name`.

    Matching names rather than resolving them also follows what an `__init__.py` exports again.
    """
    top = package.partition(".")[0]
    bound = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                parts = [*source, *alias.name.split(".")]
                if parts[0] == top or (isinstance(node, ast.ImportFrom) and node.level):
                    yield from parts
                    bound.add(alias.asname or alias.name.partition(".")[0])
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] in bound:
            yield node.attr


def _device_files(tree: ast.Module, module: Path) -> Iterator[Path]:
    """The module's own kernel file, any other that it names, and the headers that those include."""
    strings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    for name in {f"{module.stem}.cu", *(text for text in strings if text.endswith((".cu", ".cuh", ".hip")))}:
        try:
            yield from (file.path for file in read_source(find_kernel_file(name, module)).files)
        except FileNotFoundError:
            continue


def _closure(start: str, edges: Mapping[str, list[str]]) -> list[str]:
    found = [start]
    for module in found:
        found += [other for other in edges[module] if other not in found]
    return found
