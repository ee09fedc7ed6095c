"""Pascal VOC: one XML file an image. SSDD and MSAR-1.0 ship like this."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from sardet_model.datasets.records import (
    Dataset,
    ImageIndex,
    Label,
    files_under,
    number,
    polygons,
    read_lines,
    split_named,
    subset_named,
)


def read_voc(root: Path, index: ImageIndex) -> Dataset | None:
    dataset = Dataset(root, "VOC")
    splits, subsets = _listed(root)
    seen: set[Path] = set()
    files = [path for path in files_under(root, {".xml"}) if not path.name.endswith(".aux.xml")]
    for path in files:
        try:
            tree = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, ValueError) as error:
            dataset.problems["unreadable label files"].append(f"{path.name} ({error})")
            continue
        if tree.tag != "annotation":
            continue
        # The XML's own name is trusted first: <filename> is often left over from a renaming.
        declared = PureWindowsPath((tree.findtext("filename") or "").strip()).stem
        image = index.find(path.stem, *path.parts) or index.find(declared, *path.parts)
        if image is None:
            dataset.note_missing(path.stem)
        elif image not in seen:
            seen.add(image)
            split = splits.get(path.stem) or split_named(*path.relative_to(root).parts[-2::-1])
            record = dataset.add(image, map(_label, tree.findall("object")), split)
            record.subset = subsets.get(path.stem, "")
            record.outlines = polygons(map(_outline, tree.findall("object/segm")))
    labelled = {image.stem for image in seen}
    for image in index.images:
        if image.stem not in labelled:
            dataset.problems["images with no label file, left out"].append(image.name)
    return dataset if files else None


def _label(element: ElementTree.Element) -> Label:
    x0, y0, x1, y1 = (
        number(element.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")
    )
    return (element.findtext("name") or "").strip(), x0, y0, x1, y1


def _outline(element: ElementTree.Element) -> list[str]:
    """SSDD's, whose points read "x,y"."""
    return [value for point in element for value in (point.text or "").split(",")]


def _listed(root: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Each image's split and subset, from the lists in ImageSets."""
    splits: dict[str, str] = {}
    subsets: dict[str, str] = {}
    # Sorted by name, train and trainval come before val, which so takes its images back.
    for path in (path for path in files_under(root, {".txt"}) if "ImageSets" in path.parts):
        if path.stem.lower().startswith(("train", "val", "test")):
            stems = [line.removesuffix(".jpg") for line in read_lines(path)]
            splits.update(dict.fromkeys(stems, split_named(path.stem)))
            if subset := subset_named(path.stem):
                subsets.update(dict.fromkeys(stems, subset))
    return splits, subsets
