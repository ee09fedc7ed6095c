"""Which images train, which validate and which are kept out."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from sardet_model.datasets.records import Dataset, Record
from sardet_model.errors import SardetError

VALIDATION_SHARE = 0.08
HOLD_OUT_SHARE = 0.12
FEWEST_GROUPS = 10


def _shuffled(names: Iterable[str]) -> list[str]:
    """A fixed order that looks random and is the same on every machine."""
    return sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())


def split_at_random(records: list[Record], shares: dict[str, float]) -> None:
    """Give each named split its share of the images, and `train` the rest."""
    order = iter(_shuffled(record.image.stem for record in records))
    chosen = {
        next(order): split
        for split, share in shares.items()
        for _ in range(round(share * len(records)))
    }
    for record in records:
        record.split = chosen.get(record.image.stem, "train")


def _carved(records: list[Record], share: float, last: bool) -> list[Record]:
    """About `share` of the records. Tiles of one scene (`P0001_...`) overlap, so stay together."""
    groups = [record.image.stem.partition("_")[0] for record in records]
    if len(set(groups)) < FEWEST_GROUPS:
        groups = [record.image.stem for record in records]
    order = _shuffled(groups)[:: -1 if last else 1]
    chosen = set(order[: min(max(round(share * len(order)), 1), len(order) - 1)])
    return [record for record, group in zip(records, groups, strict=True) if group in chosen]


def select(dataset: Dataset, split: str) -> list[Record]:
    """The images of a publisher's split, `all`, or the `val` and `holdout` that we carve."""
    if split == "all":
        return dataset.records
    records = [record for record in dataset.records if record.split == split]
    pool = [record for record in dataset.records if record.split in ("train", "")]
    if split == "val" and not records:
        return _carved(pool, VALIDATION_SHARE, last=False)
    if split == "holdout" and not select(dataset, "test"):
        return _carved(pool, HOLD_OUT_SHARE, last=True)
    return pool if split == "train" else records


def twins(records: Iterable[Record]) -> list[list[Record]]:
    """Groups of byte-identical images. Only files of equal size are read."""
    by_size = defaultdict(list)
    for record in records:
        by_size[record.image.stat().st_size].append(record)
    by_content = defaultdict(list)
    for record in (record for same in by_size.values() if len(same) > 1 for record in same):
        by_content[hashlib.sha256(record.image.read_bytes()).digest()].append(record)
    return [same for same in by_content.values() if len(same) > 1]


def training_splits(
    datasets: list[Dataset], hold_out: bool
) -> list[tuple[list[Record], list[Record]]]:
    """Each set's training and validation images, less the twins of images in a later split."""
    rank: dict[int, int] = {}  # 0 train, 1 validation, 2 kept out
    for dataset in datasets:
        later = ["train", "val", "test", *["holdout"] * hold_out]
        for position, split in enumerate(later):
            rank.update({id(record): min(position, 2) for record in select(dataset, split)})
    for same in twins(record for dataset in datasets for record in dataset.records):
        latest = max(rank[id(record)] for record in same)
        rank.update({id(record): 2 for record in same if rank[id(record)] < latest})
    splits = [
        ([r for r in d.records if rank[id(r)] == 0], [r for r in d.records if rank[id(r)] == 1])
        for d in datasets
    ]
    if not any(record.names for train, _ in splits for record in train):
        raise SardetError("the data sets have no labelled target to train on")
    return splits
