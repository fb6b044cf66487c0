"""Running a policy's ONNX file."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from wmloco.errors import WmlocoError
from wmloco.files import BUNDLED, about
from wmloco.robot import card
from wmloco.settings import from_table

MAX_BYTES = 1 << 30
_FATAL = 4  # onnxruntime's log level; its errors still come as exceptions


class OnnxPolicy:
    """A file from `wmloco export`, by default the bundled policy's. It runs on one thread."""

    def __init__(self, path: str | Path | None = None) -> None:
        path = BUNDLED / "policy.onnx" if path is None else Path(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL
        with about(path):
            if path.is_dir() or path.suffix == ".pt":
                raise WmlocoError("not an ONNX file; make one with wmloco export")
            if path.stat().st_size > MAX_BYTES:
                raise WmlocoError("larger than the limit of 1 GB")
            self.data = path.read_bytes()
            try:
                self._session = onnxruntime.InferenceSession(self.data, options, ["CPUExecutionProvider"])
            except Exception:  # its errors have no closer base class
                raise WmlocoError("not a whole ONNX file that this onnxruntime can load") from None
            metadata = self._session.get_modelmeta().custom_metadata_map
            if metadata.get("format") != card.FORMAT:
                raise WmlocoError("not a wmloco policy")
            if metadata.get("version") != str(card.VERSION):
                raise WmlocoError(f"policy version {metadata.get('version')} is not {card.VERSION}; upgrade wmloco")
            if not {"card", "origin", "seal"} <= metadata.keys() or card.seal(self.data) != self.data:
                raise WmlocoError("it is damaged, or was edited after export: its checksum does not match")
            self.card = from_table(card.Card, json.loads(metadata["card"]))
            self.origin = json.loads(metadata["origin"])

    def initial_state(self, robots: int) -> np.ndarray:
        return np.zeros((robots, self._session.get_inputs()[-1].shape[1]), np.float32)

    def step(self, inputs: Mapping[str, np.ndarray], state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Joint targets and the next state, from the fields of `wmloco.robot.signals.Sensors`."""
        return tuple(self._session.run(None, {**inputs, "state": state}))
