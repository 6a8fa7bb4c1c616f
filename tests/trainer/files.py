#!/usr/bin/python3 -IS
"""Writes IDX files, and reads and edits safetensors files, sharing no code with the trainer."""

import array
import json
import random
import struct
import sys
import zlib
from pathlib import Path

SUMMED_KEYS = "layers optimizer seed data step epoch position loss".split()


def idx(shape, values, kind=0x08):
    return struct.pack(f">HBB{len(shape)}I", 0, kind, len(shape), *shape) + bytes(values)


def dataset(folder, train="50", test="20", side="4"):
    """Noisy images of three classes, each with its own bright row."""
    generator, side = random.Random(1), int(side)
    Path(folder).mkdir(exist_ok=True)
    for name, count in ("train", int(train)), ("t10k", int(test)):
        labels = [generator.randrange(3) for _ in range(count)]
        pixels = [generator.randrange(128) + 127 * (pixel // side == label)
                  for label in labels for pixel in range(side * side)]
        Path(folder, f"{name}-images-idx3-ubyte").write_bytes(idx((count, side, side), pixels))
        Path(folder, f"{name}-labels-idx1-ubyte").write_bytes(idx((count,), labels))


def qmnist_labels(source, target):
    labels = Path(source).read_bytes()[8:]
    rows = b"".join(struct.pack(">8i", label, 4, 2578, 69, 37, 279260, 0, 0) for label in labels)
    Path(target).write_bytes(idx((len(labels), 8), rows, 0x0c))


def one_hot(path, columns, code, extra="0"):
    """Rewrites labels as rows of struct's type `code`, with `extra` added to each last column."""
    labels, columns = Path(path).read_bytes()[8:], int(columns)
    rows = b"".join(struct.pack(f">{code}", (at == label) + int(extra) * (at == columns - 1))
                    for label in labels for at in range(columns))
    Path(path).write_bytes(idx((len(labels), columns), rows, {"B": 0x08, "i": 0x0c}[code]))


def split(path):
    content = Path(path).read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def load(path):
    """The metadata, and each tensor's shape and values."""
    header, body = split(path)
    metadata = header.pop("__metadata__")
    return metadata, {name: (entry["shape"], array.array("f", body[slice(*entry["data_offsets"])]))
                      for name, entry in header.items()}


def show(path):
    metadata, tensors = load(path)
    for name, value in [*metadata.items(), *((name, t[0]) for name, t in tensors.items())]:
        print(f"{name}={value}")


def close(first, second):
    """Fails unless two checkpoints are equal within rounding."""
    (our_metadata, ours), (their_metadata, theirs) = load(first), load(second)
    for key in SUMMED_KEYS[:-1]:
        assert our_metadata[key] == their_metadata[key], key
    losses = float(our_metadata["loss"]), float(their_metadata["loss"])
    assert abs(losses[0] - losses[1]) <= 1e-5 * losses[0], losses
    assert ours.keys() == theirs.keys()
    for name, (shape, values) in ours.items():
        assert shape == theirs[name][0], name
        error = max(abs(a - b) for a, b in zip(values, theirs[name][1], strict=True))
        assert error <= 2e-5 * max(map(abs, values)), f"{name} differs by {error}"


def checksum(path):
    """Fails unless the checksum is what docs/trainer.md defines."""
    header, body = split(path)
    text = "".join(header["__metadata__"][key] + "\n" for key in SUMMED_KEYS)
    assert f"{zlib.crc32(text.encode() + body):08x}" == header["__metadata__"]["crc32"]


def rewrite(path, *changes):
    """Saves it again as another program would, in sorted order, with KEY=VALUE changed."""
    metadata, tensors = load(path)
    header, body = {"__metadata__": metadata | dict(c.split("=") for c in changes)}, b""
    for name, (shape, values) in sorted(tensors.items()):
        offsets = [len(body), len(body := body + values.tobytes())]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header, sort_keys=True, indent=1).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + body)


def flip(path, offset):
    content = bytearray(Path(path).read_bytes())
    content[int(offset)] ^= 1
    Path(path).write_bytes(content)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
