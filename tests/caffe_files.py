"""Random-weight .caffemodel files for a prototxt, written without FEDNet's reader or networks."""

import re

import numpy as np


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return b"".join([varint(number << 3 | 2), varint(len(value)), value])


def blob(array, old):
    if old:
        shape = b"".join(field(n, d) for n, d in enumerate((1, 1, 1, *array.shape)[-4:], 1))
    else:
        shape = field(7, field(1, b"".join(map(varint, array.shape))))
    return shape + field(5, array.astype("<f4").tobytes())


def weight_shapes(prototxt):
    """Each layer's name, type and weight shape, by following sizes through the description."""
    text = re.sub(r"#.*", "", prototxt.read_text())
    shapes = {"data": (3, int(re.findall(r"input_dim: (\d+)", text)[-1]))}
    for layer in re.split(r"\blayer \{", text)[1:]:
        name, kind, top = (
            re.search(rf'{key}: "(.*?)"', layer)[1] for key in ("name", "type", "top")
        )
        numbers = {key: int(value) for key, value in re.findall(r"(\w+): (\d+)\s", layer)}
        inputs = [shapes[bottom] for bottom in re.findall(r'bottom: "(.*?)"', layer)]
        channels, side = sum(channels for channels, _ in inputs), inputs[0][1]
        kernel = numbers.get("kernel_size", 1)
        steps = (side + 2 * numbers.get("pad", 0) - kernel) / numbers.get("stride", 1)
        outputs = numbers.get("num_output", channels)
        if kind == "Convolution":
            yield name, kind, (outputs, channels // numbers.get("group", 1), kernel, kernel)
        elif kind == "InnerProduct":
            yield name, kind, (outputs, channels * side * side)
            steps = 0
        shapes[top] = outputs, int(np.ceil(steps) if kind == "Pooling" else steps) + 1


def write_caffemodel(prototxt, path, *, old):
    rng = np.random.default_rng(0)
    unused = ("loss1/classifier", "InnerProduct", (365, 8))  # like an auxiliary head
    with path.open("wb") as file:
        for name, kind, shape in [*weight_shapes(prototxt), unused]:
            weight = rng.random(shape, np.float32) - 0.5
            weight *= (24 / np.prod(shape[1:])) ** 0.5  # keeps activations large, so LRN matters
            blobs = [
                field(6 if old else 7, blob(a, old)) for a in (weight, rng.normal(size=shape[0]))
            ]
            if old:
                header = field(4, name.encode()) + field(5, 4 if kind == "Convolution" else 14)
            else:
                header = field(1, name.encode()) + field(2, kind.encode())
            file.write(field(2 if old else 100, b"".join([header, *blobs])))
    return path
