"""What a reader made of an input, taken from the dataset's pickle, whose format is frozen."""

import msgpack

from boxscore._io.options import read_options
from boxscore._io.source import open_source


def rows_read(value, side="truth", **options):
    """Each row's image, label, box, score or area, and flags, by image."""
    _, (state,) = open_source(value, side, read_options(**options)).read().__reduce__()
    # The value lies between a line that gives the version and a checksum.
    dataset = msgpack.unpackb(state.partition(b"\n")[2][:-4])
    stored, rows = dataset["rows"], []
    for number, image in enumerate(dataset["images"]):
        for at, start, end in stored["runs"][stored["starts"][number] : stored["starts"][number + 1]]:
            block = stored["blocks"][at]
            for box, score, label, flags in block["rows"][start:end]:
                if (position := block["classes"][label]) is not None:
                    rows.append(
                        (_id(image["id"]), _id(dataset["classes"][position]["label"]), box, score, flags)
                    )
    return rows


def _id(stored):
    if "Big" not in stored:
        return stored.get("Int", stored.get("Text"))
    sign, words = stored["Big"]
    return sign * sum(word << 32 * place for place, word in enumerate(words))
