"""Prints the URDF that a xacro file stands for. It is a program of its own, so that it can be stopped.

xacro's expressions are Python, and its own guard can be got round. Here they can only compute. Packages are found
without ROS.
"""

import ast
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import xacro
from xacro import substitution_args

MAX_MEMORY = 2**31  # bytes
ANCESTORS = 4  # of the file's folder, any of which may be a package or hold one
SYNTAX = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.FormattedValue, ast.Starred),
    *(ast.List, ast.Tuple, ast.Dict, ast.Set, ast.ListComp, ast.comprehension),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
_evaluate = xacro.safe_eval


def computed(expression: str, *symbols: Any) -> Any:
    """Evaluates an expression, unless it could reach Python's internals: through a name that begins with _, a generator
    or a function's body.
    """
    for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
        if not isinstance(node, SYNTAX) or (isinstance(node, ast.Attribute) and node.attr.startswith(("_", "gi_"))):
            refuse(expression)
    return _evaluate(expression, *symbols)


def refuse(expression: str, *_: object) -> None:
    sys.exit(f"the expression '{expression:.100}' could run any code, and is not evaluated")


def find_package(name: str, file: Path) -> str:
    """Finds a ROS package.

    A missing one is left as a URL, since it may hold only meshes, which are looked for later.
    """
    above = file.resolve().parents[: ANCESTORS + 1]
    roots = [Path(root) for root in os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep) if root]
    roots += [Path(root, "share") for root in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if root]
    for folder in above:
        manifest = folder / "package.xml"
        if folder.name == name or (manifest.is_file() and f"<name>{name}</name>".encode() in manifest.read_bytes()):
            return str(folder)
    return next((str(root / name) for root in (*above, *roots) if (root / name).is_dir()), f"package://{name}")


def main(file: Path) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(
            resource.RLIMIT_AS, (min(MAX_MEMORY, resource.getrlimit(resource.RLIMIT_AS)[1] % 2**64),) * 2
        )
    xacro.safe_eval, substitution_args._eval = computed, refuse
    substitution_args._eval_find = lambda name: find_package(name, file)
    xacro.open = partial(open, mode="rb")  # so that a file is decoded as it declares, and not by the locale
    for name in ("vars", "type"):
        del xacro._global_symbols["python"][name]
    try:
        urdf = xacro.process_file(str(file)).documentElement.toxml()
    except Exception as error:  # an expression can raise anything
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
    sys.stdout.buffer.write(urdf.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
