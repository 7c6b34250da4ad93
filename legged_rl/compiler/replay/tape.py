"""A recording on the CPU: torch's operations as they ran, those of the backward pass too."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from legged_rl.compiler.replay.script import Block, Made, Operation
from legged_rl.compiler.replay.team import Stage, Team

Result = TypeVar("Result")
aten = torch.ops.aten
SIZED_BY_VALUES = (aten.nonzero, aten.masked_select)
ALLOCATIONS = (aten.empty, aten.empty_like, aten.new_empty)


class Tape(TorchDispatchMode):
    """A recording of torch operations on the CPU.

    A tensor that the function made is made anew by each replay. Any other is taken to last, as are its views.
    """

    _job: list[Operation]  # that is being recorded

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[Callable[[Any], object]] = []  # each takes the mail
        self._stages: list[Stage] = []
        self._made = WeakIdKeyDictionary()  # weakly, so that recording takes no more memory than running
        self._blocks: weakref.WeakKeyDictionary[UntypedStorage, Block] = weakref.WeakKeyDictionary()
        self._boxes, self._in_job = 0, False
        self._begin()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch would otherwise import its own compiler, which takes seconds

    def record(self, function: Callable[[], None]) -> None:
        with self:
            function()
        self._steps.append(Team(self._stages))
        self._mail = torch._C.ScriptList([torch.empty(0)] * (self._boxes + 1))
        self._made.clear()

    def replay(self) -> None:
        for step in self._steps:
            step(self._mail)

    def fork(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Records jobs one after another, to be replayed in parallel."""
        if self._in_job or len(jobs) == 1:
            return [job() for job in jobs]
        self._stages.append(stage := Stage([]))
        self._in_job, results = True, []
        for job in jobs:
            self._job = []
            stage.jobs.append(self._job)
            results.append(job())
        self._in_job = False
        self._begin()
        return results

    def share(self, launch: Callable[[], object]) -> None:
        """Records a kernel that all threads will launch, and that gives each a share of its envs."""
        assert not self._in_job
        self._begin(for_all=True)
        launch()
        self._begin()

    def call(self, function: Callable[[Tensor], object], tensor: Tensor) -> None:
        assert not self._in_job
        self._steps.append(Team(self._stages))
        self._stages = []
        self._begin()
        with _disable_current_modes():
            function(tensor)
            source = self._source(tensor)
        self._steps.append(lambda mail: function(mail[source.box] if isinstance(source, Made) else source))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is aten.lift_fresh.default:  # a constant, which later operations may change
            func = aten.clone.default
        if func is aten._local_scalar_dense.default or func.overloadpacket in SIZED_BY_VALUES:
            raise RuntimeError(f"{func} reads a tensor's values, and so cannot be replayed")
        if self._in_job and torch.Tag.nondeterministic_seeded in func.tags:
            raise RuntimeError(f"{func} draws random numbers in a job, whose turn may differ from call to call")
        if (func.is_view or torch.Tag.inplace_view in func.tags) and not isinstance(self._source(args[0]), Made):
            return func(*args, **kwargs)
        if func is aten.detach.default:  # a replay computes no gradients, so it need not run this
            self._made[result := func(*args)] = self._made[args[0]]
            return result
        schema = func._schema
        given = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | kwargs
        operands = [self._source(given.get(argument.name, argument.default_value)) for argument in schema.arguments]
        result = func(*args, **kwargs)
        returned = result if len(schema.returns) > 1 else [result][: len(schema.returns)]
        written = [result.alias_info is not None and result.alias_info.is_write for result in schema.returns]
        fixed = func.overloadpacket in ALLOCATIONS
        results = [
            None if is_written else self._note(value, fixed)
            for value, is_written in zip(returned, written, strict=True)
        ]
        if torch.Tag.inplace_view in func.tags or any(argument.is_out for argument in schema.arguments):
            for operand in operands:  # whose layout may have changed
                if isinstance(operand, Made):
                    operand.block.fixed = False
        self._job.append(Operation(schema, operands, results))
        return result

    def _begin(self, for_all: bool = False) -> None:
        self._job = []
        self._stages.append(Stage([self._job], for_all))

    def _source(self, value: Any) -> Any:
        """The place at which a replay finds an operand."""
        if isinstance(value, list | tuple):
            return [self._source(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        if made := self._made.get(value):
            if made.maker is not self._job and made.box is None:
                made.box, made.block.fixed, self._boxes = self._boxes, False, self._boxes + 1
            return made
        assert value.untyped_storage() not in self._blocks, "a tensor was made behind the tape's back"
        return value.detach()

    def _note(self, value: Any, fixed: bool) -> Any:
        if isinstance(value, list | tuple):
            return [self._note(item, fixed) for item in value]
        if value is None:
            return None
        block = self._blocks.setdefault(storage := value.untyped_storage(), Block(storage.nbytes(), fixed))
        layout = value.storage_offset(), value.shape, value.stride()
        self._made[value] = made = Made(self._job, value.dtype, block, layout)
        return made
