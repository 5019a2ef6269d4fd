"""What we keep for good, against its record. UPDATE=1 rewrites the record."""

import doctest
import enum
import importlib
import inspect
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import stickyrack

HERE = Path(__file__).parent


def describe(name, value):
    if inspect.isclass(value):
        yield f"{name}({', '.join(base.__name__ for base in value.__bases__)})"
        if issubclass(value, enum.Enum):
            yield from (f"{name}.{member.name} = {member.value!r}" for member in value)
            return
        fields = inspect.get_annotations(value)
        yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
        for key, member in vars(value).items():
            if key not in fields and (key == "__init__" or not key.startswith("_")):
                yield from describe(f"{name}.{key}", getattr(member, "__func__", member))
    elif inspect.isfunction(value):
        yield f"{name}{inspect.signature(value)}"
    else:
        yield f"{name} = {value!r}" if isinstance(value, str | int) else name


def test_the_public_surface_is_the_recorded_one():
    found = (module.name for module in pkgutil.iter_modules(stickyrack.__path__))
    modules = ["stickyrack", *(f"stickyrack.{name}" for name in found if not name.startswith("_"))]
    lines = [
        line
        for module in map(importlib.import_module, modules)
        for name in module.__all__
        for line in describe(f"{module.__name__}.{name}", getattr(module, name))
    ]
    record = HERE / "surface.txt"
    if os.environ.get("UPDATE"):
        record.write_text("".join(f"{line}\n" for line in lines))
    assert lines == record.read_text().splitlines()


def test_the_package_needs_no_kafka_client():
    program = "import sys; sys.modules.update(kafka=None, aiokafka=None); import stickyrack"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_manuals_examples_give_what_it_shows():
    page = (HERE.parents[1] / "docs/python.md").read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0 and failed == 0
