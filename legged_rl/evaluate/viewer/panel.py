"""The viewer's controls and keys."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
import viser

from legged_rl.deploy import Policy

KEY_PAIRS = (("W", "S"), ("A", "D"), ("Q", "E"))  # up and down, for the first three commands that can change
STOPS, PRESSES = 40, 14  # at least this many stops on a slider; about this many key presses from end to end
IMAGE_WIDTH = 320  # pixels, at least, of the depth image as it is shown

Action = Callable[[], None]


def slider_grid(low: float, high: float) -> tuple[float, float, float]:
    """A slider's ends and its step. The ends are moved out to whole steps, so that 0 is one of its stops."""
    power = 10.0 ** math.floor(math.log10((high - low) / STOPS))
    step = max(digit * power for digit in (1, 2, 5) if digit == 1 or digit * power <= (high - low) / STOPS)
    return round(math.floor(low / step + 1e-6) * step, 12), round(math.ceil(high / step - 1e-6) * step, 12), step


class Panel:
    """The viewer's controls. Viser calls back on its own threads, so each control only queues its action for `serve`.

    `actions` are those of the buttons Push and Reset, and of the choice of a Terrain.
    """

    def __init__(
        self,
        gui: viser.GuiApi,
        name: str,
        policy: Policy,
        terrains: Sequence[str],
        hardest_push: float,
        actions: Mapping[str, Action],
    ) -> None:
        self._gui, self._policy, self._gaits = gui, policy, policy.manifest.get("gaits") or {}
        self._entries = {entry["name"]: entry for entry in policy.manifest["commands"] if entry["low"] < entry["high"]}
        self._requests: SimpleQueue[Action] = SimpleQueue()
        gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        script = html.escape(Path(__file__).with_name("input.js").read_text(encoding="utf-8"))
        gui.add_html(f'<img hidden src="data:," onerror="{script}">')  # viser has no call that adds a script
        gui.add_text("Policy", name, disabled=True)
        self.state = gui.add_text("State", "", disabled=True)
        self.velocity = gui.add_text("Real vx, vy, yaw", "", disabled=True)
        self._image = gui.add_image(np.zeros((1, 1, 3), np.uint8), label="Depth: near is light", visible=False)
        self.terrain = gui.add_dropdown("Terrain", list(terrains))
        self.terrain.on_update(lambda _: self._requests.put(actions["Terrain"]))
        self.push_speed = gui.add_slider("Push, m/s", 0.5, hardest_push, 0.5, 1.5)
        self._hardest_push = hardest_push
        buttons = {"Stop": self.stop, "Push": actions["Push"], "Reset": actions["Reset"]}
        self._add_buttons("Robot", buttons)
        self._add_keys(buttons)
        self._gait = gui.add_text("Gait", "", disabled=True, visible=bool(self._gaits))
        if self._gaits:
            self._add_buttons("Change to", {gait: partial(self._set, phases) for gait, phases in self._gaits.items()})
        self.sliders = {
            name: gui.add_slider(
                f"{name}, {entry['unit']}", *slider_grid(entry["low"], entry["high"]), entry["default"]
            )
            for name, entry in self._entries.items()
        }

    def serve(self) -> None:
        while not self._requests.empty():
            self._requests.get()()
        values = self._values()
        named = (gait for gait, phases in self._gaits.items() if all(values.get(k, v) == v for k, v in phases.items()))
        if (gait := next(named, "none that was trained")) != self._gait.value:
            self._gait.value = gait

    def command(self) -> np.ndarray:
        """The command that the controls give, clipped to the policy's ranges."""
        return self._policy.command(None, **self._values())

    def push(self) -> float:
        return min(max(float(self.push_speed.value), 0.0), self._hardest_push)

    def stop(self) -> None:
        """The commands that keys change go back to their defaults."""
        self._set({name: self._entries[name]["default"] for name in list(self._entries)[: len(KEY_PAIRS)]})

    def restore(self) -> None:
        self._set({name: entry["default"] for name, entry in self._entries.items()})

    def show_depth(self, nearness: np.ndarray) -> None:
        """Shows an image [row, column] with values from 0 to 255."""
        zoom = math.ceil(IMAGE_WIDTH / nearness.shape[1])
        self._image.image = nearness.astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)[..., None].repeat(3, 2)
        self._image.visible = True

    def _values(self) -> dict[str, float]:
        return {name: self._within(name, slider.value) for name, slider in self.sliders.items()}

    def _within(self, name: str, value: float) -> float:
        entry = self._entries[name]
        return float(min(max(value, entry["low"]), entry["high"]) if math.isfinite(value) else entry["default"])

    def _set(self, values: Mapping[str, float]) -> None:
        for name in values.keys() & self.sliders.keys():
            self.sliders[name].value = values[name]

    def _nudge(self, name: str, way: int) -> None:
        """Moves a slider by one key press, to a multiple of the stride, so that the way back leads through 0."""
        low, high, step = slider_grid(self._entries[name]["low"], self._entries[name]["high"])
        stride = step * round((high - low) / PRESSES / step)
        place = math.floor(way * self._values()[name] / stride + 1e-6) + 1
        self._set({name: self._within(name, round(way * place * stride, 12))})

    def _add_keys(self, buttons: Mapping[str, Action]) -> None:
        keys, hints = dict[str, tuple[str, Action]](), []
        for (up, down), name in zip(KEY_PAIRS, self._entries, strict=False):
            keys[up] = f"Raise {name}", partial(self._nudge, name, 1)
            keys[down] = f"Lower {name}", partial(self._nudge, name, -1)
            hints.append(f"<b>{up}</b>/<b>{down}</b> {html.escape(name)}")
        for key, (label, action) in zip("XPR", buttons.items(), strict=True):
            keys[key] = label, action
            hints.append(f"<b>{key}</b> {label.lower()}")
        for key, (label, action) in keys.items():
            self._gui.add_command(label, hotkey=key).on_trigger(self._queued(lambda _, bound=action: bound))
        self._gui.add_html(f'<p style="margin: 0 0.75em 0.6em; font-size: 0.8em">Keys: {", ".join(hints)}</p>')

    def _add_buttons(self, label: str, actions: Mapping[str, Action]) -> None:
        self._gui.add_button_group(label, list(actions)).on_click(
            self._queued(lambda event: actions[event.target.value])
        )

    def _queued(self, action_for: Callable[..., Action]) -> Callable[[Any], Any]:
        async def handle(event: Any) -> None:  # not on a thread, so before the next event is taken in
            self._requests.put(action_for(event))

        return handle
