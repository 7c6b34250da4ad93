"""Projected Gauss-Seidel on the constraints' impulses, started from those of the step before."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from legged_rl.compiler.graph import Branch, Buffer, Graph, Loop, Value
from legged_rl.sim.native.algebra import Scalar, Vector
from legged_rl.sim.native.constraints import Contact, JointRow
from legged_rl.sim.native.kinematics import Row
from legged_rl.sim.native.tree import Tree


def rounds(tree: Tree, links: dict[int, int]) -> list[list[int]]:
    """The keys of `links` in groups that have at most one on each limb.

    A group's rows meet only in the base, so they are relaxed at the same time, which keeps a CPU's pipelines full.
    """
    limbs: dict[tuple[int, ...], list[int]] = {}
    for key, link in links.items():
        limbs.setdefault(tuple(tree.chain(link)[:1]), []).append(key)
    longest = max(map(len, limbs.values()), default=0)
    return [[keys[depth] for keys in limbs.values() if depth < len(keys)] for depth in range(longest)]


def solve(
    graph: Graph,
    free: Sequence[Scalar],
    joints: Sequence[Sequence[JointRow]],
    feet: Sequence[Mapping[int, Contact]],
    others: Mapping[int, tuple[Value, Callable[[], Contact]]],
    keep: Callable[[int, Vector], None],
    sweeps: int,
) -> Vector:
    """u with the constraints' impulses, from the `free` u. Joints and feet come in `rounds`.

    The `others` seldom touch. Each is made and relaxed only where its condition holds in some env of the vector.
    `keep` gets each contact's key and its impulse.
    """
    u = graph.local(free)
    groups: list[Iterable[JointRow | Contact]] = [*joints, *(foot.values() for foot in feet)]
    for group in groups:
        _add(u, [row.warm_start() for row in group])
    any_other = reduce(or_, (needed for needed, _ in others.values())) if others else None
    stored: dict[int, Callable[[], Contact]] = {}

    def for_each_other(action: Callable[[int], None]) -> None:
        if any_other:
            with graph.inside(Branch(any_other)):
                for key, (needed, _) in others.items():
                    with graph.inside(Branch(needed)):
                        action(key)

    def start(key: int) -> None:
        contact = others[key][1]()
        stored[key] = contact.stored(graph)
        _add(u, [contact.warm_start()])

    for_each_other(start)
    with graph.inside(Loop(sweeps)):
        for rows in joints:
            _add(u, [row.relax(u) for row in rows])
        for_each_other(lambda key: _relax_contacts(u, [stored[key]()]))
        for contacts in feet:
            _relax_contacts(u, list(contacts.values()))
    for contacts in feet:
        for key, contact in contacts.items():
            keep(key, contact.world_impulse())
    for_each_other(lambda key: keep(key, stored[key]().world_impulse()))
    return u.read()


def _relax_contacts(u: Buffer, contacts: Sequence[Contact]) -> None:
    _add(u, [contact.relax_normal(u) for contact in contacts])
    _add(u, [contact.relax_slip(u) for contact in contacts])


def _add(u: Buffer, changes: Iterable[list[tuple[Row, Scalar]]]) -> None:
    for change in changes:
        for y, impulse in change:
            for dof, entry in y.items():
                u[dof] = u[dof] + entry * impulse
