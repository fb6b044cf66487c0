"""Changing a trained policy's shape, without changing what it does."""

import torch
from torch.nn.functional import pad

from wmloco.nets.config import PolicyConfig
from wmloco.nets.policy import Policy


def grown(policy: Policy, config: PolicyConfig, seed: int) -> Policy:
    """A copy for a `config` with more rows on top of its view, whose weights start at zero. A depth decoder is new."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        new = Policy(config)
    weights = {name: values for name, values in policy.state_dict().items() if "depth_decoder" not in name}
    added = config.view.pixels - policy.config.view.pixels
    weights["depth_encoder.0.weight"] = pad(weights["depth_encoder.0.weight"], (added, 0))
    if model := policy.world_model:
        for name, values in model.decoder[-1].state_dict().items():
            body, image, reward = values.split(model.outputs)
            rows = values.new_zeros(added, *values.shape[1:])
            weights[f"world_model.decoder.{len(model.decoder) - 1}.{name}"] = torch.cat([body, rows, image, reward])
    new.load_state_dict(new.state_dict() | weights)
    return new.to(policy.log_std.device)
