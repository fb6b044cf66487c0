"""Changing a trained policy's shape."""

import torch
from torch.nn.functional import pad

from wmloco.nets.config import PolicyConfig
from wmloco.nets.policy import Policy


def reshaped(policy: Policy, config: PolicyConfig, seed: int) -> Policy:
    """A copy for a `config` with more or fewer rows on top of its view.

    The weights of new rows start at zero, so the policy does what it did. A depth decoder is new.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        new = Policy(config)
    weights = {name: values for name, values in policy.state_dict().items() if "depth_decoder" not in name}
    added = config.view.pixels - policy.config.view.pixels
    weights["depth_encoder.0.weight"] = pad(weights["depth_encoder.0.weight"], (added, 0))
    if model := policy.world_model:
        for name, values in model.decoder[-1].state_dict().items():
            body, image, reward = values.split(model.outputs)
            image = pad(image.t(), (added, 0)).t()
            weights[f"world_model.decoder.{len(model.decoder) - 1}.{name}"] = torch.cat([body, image, reward])
    new.load_state_dict(new.state_dict() | weights)
    return new.to(policy.log_std.device)
