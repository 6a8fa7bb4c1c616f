"""Repeats runs of ddp-mlp in PyTorch, from the same weights and batches, and compares them.

Each argument is a folder with start.safetensors, end.safetensors and metrics.jsonl. The order of
the samples is worked out here, from its definition in docs/trainer.md.
"""

import gzip
import json
import sys
from pathlib import Path

import torch
from torch import nn

import files

GLOBAL_BATCH, STEPS = 24, 20
RATES = {"sgd": 0.1, "adam": 0.001}
FASHION = Path("/usr/share/datasets/fashion-mnist")


def bits(stream, index):
    x = (stream + (index + 1) * 0x9e3779b97f4a7c15) % 2**64
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9 % 2**64
    x = (x ^ x >> 27) * 0x94d049bb133111eb % 2**64
    return x ^ x >> 31


def uniform(seed, use, which, count):
    return [(bits(bits(bits(seed, use), which), i) >> 40) / 2**23 - 1 for i in range(count)]


def batches(seed, count):
    for epoch in range(STEPS):
        stream, order = bits(bits(seed, 1), epoch), list(range(count))
        for i in range(count):
            j = bits(stream, i) % (i + 1)
            order[i], order[j] = order[j], order[i]
        yield from torch.tensor(order).split(GLOBAL_BATCH)


def read_idx(name, header_size):
    content = bytearray(gzip.decompress((FASHION / name).read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_size)


def read_data(identity, seed, features):
    kind, count = identity.split(":")[:2]
    if kind == "idx":
        images = read_idx("train-images-idx3-ubyte.gz", 16).view(-1, features)
        labels = read_idx("train-labels-idx1-ubyte.gz", 8).long()
        return images, 255, labels, nn.CrossEntropyLoss()
    inputs = torch.tensor([uniform(seed, 2, sample, features) for sample in range(int(count))])
    targets = inputs @ torch.tensor([uniform(seed, 3, 0, features)]).T * 3 / features**0.5
    return inputs, 1, targets, nn.MSELoss()


def load(path):
    metadata, tensors = files.load(path)
    return metadata, {name: torch.frombuffer(values, dtype=torch.float32).view(shape)
                      for name, (shape, values) in tensors.items()}


def assert_close(name, actual, expected, scale):
    error, allowed = (actual - expected).norm().item(), 1e-4 * scale.norm().item()
    assert error < allowed, f"{name} is off by {error}, more than {allowed}"


def check(folder):
    (metadata, start), (_, end) = (load(folder / f"{n}.safetensors") for n in ("start", "end"))
    widths, seed = list(map(int, metadata["layers"].split(","))), int(metadata["seed"])
    layers = [layer for pair in zip(widths, widths[1:]) for layer in (nn.Linear(*pair), nn.ReLU())]
    model = nn.Sequential(*layers[:-1])
    model.load_state_dict({k: v for k, v in start.items() if not k.startswith("optimizer.")})
    kind = torch.optim.Adam if metadata["optimizer"] == "adam" else torch.optim.SGD
    optimizer = kind(model.parameters(), lr=RATES[metadata["optimizer"]])
    inputs, brightest, targets, criterion = read_data(metadata["data"], seed, widths[0])

    records = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert len(records) == STEPS
    for record, batch in zip(records, batches(seed, len(inputs))):
        loss = criterion(model(inputs[batch] / brightest), targets[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        assert abs(record["loss"] / loss.item() - 1) < 1e-5, (record, loss.item())

    for name, weight in model.named_parameters():
        assert_close(name, end[name], weight, weight - start[name])  # against how far it moved
        for average in ("exp_avg", "exp_avg_sq") if kind is torch.optim.Adam else ():
            expected = optimizer.state[weight][average]
            assert_close(f"{average} of {name}", end[f"optimizer.{average}.{name}"], expected,
                         expected)

    if "accuracy" in records[-1]:
        guesses = model(read_idx("t10k-images-idx3-ubyte.gz", 16).view(-1, 784) / 255).argmax(1)
        accuracy = guesses.eq(read_idx("t10k-labels-idx1-ubyte.gz", 8)).float().mean().item()
        assert abs(records[-1]["accuracy"] - accuracy) < 0.00025, (records[-1], accuracy)
    print(f"{folder} agrees")


torch.set_num_threads(1)
for argument in sys.argv[1:]:
    check(Path(argument))
