"""Finds the files of one split, whichever way a dataset or a run is laid out."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from .._base.errors import InputError
from . import dota, lists, other_tools, splits, voc, yolo
from .files import extension, first_line, is_yaml
from .folders import Folder, Found, beside, holds_rows, image_name, is_picture, scan, subfolder, with_pictures


@dataclass(frozen=True)
class Request:
    """A search for one side's files. `source` names the path in messages. `split` is None unless given."""

    source: str
    side: str
    format: str | None
    split: str | None

    def file(self, path: str, *, described: bool) -> Found:
        if is_yaml(path):
            self._truth_only("a data.yaml")
            return yolo.data_yaml(path, self.split or splits.DEFAULT)
        if extension(path) == ".xml":
            other_tools.check([path])
            self._truth_only("VOC XML")
        if self.side == "truth":
            splits.check_named(path, self.source, self.split)
            if not described and self.format != "voc" and lists_pictures(path):
                return yolo.pictures(path)
        return Found([(image_name(os.path.basename(self.source)), path, None)], False, format=self.format)

    def folder(self, root: str) -> Found:
        if self.side != "truth":
            return self._boxes(root, root, narrowed=False)
        if self.format in (None, "voc") and os.path.isdir(annotations := os.path.join(root, "Annotations")):
            found = self._voc_split(root, annotations)
            return found or replace(self, format="voc")._boxes(root, annotations, narrowed=False)
        if self.format not in ("voc", "dota") and (config := yolo.config_in(root)):
            return yolo.data_yaml(config, self.split or splits.DEFAULT)
        # Going straight to the usual places spares a scan of the training set.
        for name in splits.spellings(self.split or splits.DEFAULT):
            inside = os.path.join(root, name)
            usual = [] if self.format == "dota" else [("labels", name), (name, "labels")]
            for place in [*usual, *[(name,)] * bool(self.split is not None or self._dota_labels(inside))]:
                if os.path.isdir(path := os.path.join(root, *place)):
                    return self._boxes(root, path, narrowed=True)
        return self._boxes(root, root, narrowed=False)

    def _boxes(self, root: str, path: str, *, narrowed: bool) -> Found:
        """`root` is a dataset's or a run's folder, of which only the labels below `path` matter."""
        truth = self.side == "truth"
        in_dota = self._dota_labels(path) if truth else None
        path = in_dota or subfolder(path, "labels") or path
        folder = scan(path)
        top = folder if path == root else scan(root, deep=False)
        names = lists.names(folder.names_file or top.names_file, "names")
        listings = ({} if top is folder else self._listings(top)) | self._listings(folder)
        # Darknet keeps all of the pictures in one folder, and a list for each split.
        by_list = truth and not narrowed and self.format != "voc" and bool(folder.text or not folder.xml)
        if by_list and (chosen := splits.choose(self.source, sorted(listings), self.split, splits.DEFAULT)):
            return replace(yolo.pictures(listings[chosen]), names=names)
        if truth and self.format in (None, "voc") and (found := self._voc_inside(root, folder, narrowed)):
            return replace(found, names=names)
        if not narrowed and (found := self._split(root, path, folder)):
            return replace(found, names=found.names or names)
        if truth and folder.pictures and not folder.text and not folder.xml:
            return yolo.pictures(path)

        other_tools.check(list(folder.xml.values())[:1] if not folder.text else [])
        format = self.format or self._detect(folder)
        boxes = folder.xml if format == "voc" and truth else folder.text
        if not boxes and (truth or folder.other_files or folder.pictures or folder.xml):
            other_tools.check(folder.samples())
            advice = (
                "check the path, and name a JSON file, a table or a data.yaml itself"
                if truth
                else "save predictions with save_txt and save_conf, or name the JSON file"
            )
            raise InputError(
                f"{self.source} holds no {self.side} files (.txt{' or .xml' * truth}); {advice}",
                "format",
                self.source,
            )

        shown = folder if truth else Folder()
        if truth and (images := beside(path, "labels", "images")) and os.path.isdir(images):
            shown = scan(images)
        pictures = shown.pictures or (dota.pictures_beside(path, boxes) if truth else {})
        files = with_pictures(boxes, pictures)
        # Pictures that cover every file of boxes are the whole set, so they list the background images.
        found = Found(files, bool(pictures) and len(files) == len(pictures), format, names)
        if top is not folder:
            loose = list(filter(holds_rows, (top.text | top.xml).values()))
            found.unread(loose, root, f"only {os.path.relpath(path, root)} is read")
        found.unread(folder.misnamed(boxes), path, "their names do not end in .txt")
        if shown.namesakes:
            message = "picture(s) share their name with another, and count as one image with it"
            found.warn(
                "shared-names",
                len(shown.namesakes),
                f"{message} (first, {os.path.basename(shown.namesakes[0])})",
            )
        if self.format is None and format == "voc":
            found.unread(
                list(filter(holds_rows, folder.text.values())), path, "the folder is read as VOC XML"
            )
        return found

    def _dota_labels(self, folder: str) -> str | None:
        """A dataset that was converted for YOLO keeps both kinds of labels, and YOLO's are read."""
        is_yolo = self.format != "dota" and subfolder(folder, "labels")
        return None if is_yolo or self.format not in (None, "dota") else dota.labels_in(folder)

    def _listings(self, folder: Folder) -> dict[str, str]:
        """Takes the lists of images, which darknet and CVAT keep beside the labels, out of the folder."""
        ids = splits.list_names(folder.text)
        if self.split in folder.text and self.split not in ids:
            ids.append(self.split)
        # So many matches are images whose names end in a split's, so only exact names are opened.
        ids = ids if len(ids) < 32 else [id for id in ids if splits.LIST_NAME.match(id)]
        return {id: folder.text.pop(id) for id in ids if lists_pictures(folder.text[id])}

    def _split(self, root: str, path: str, folder: Folder) -> Found | None:
        """One split of a folder that holds several. Which one the predictions are for is never assumed."""
        truth, boxes = self.side == "truth", folder.text | folder.xml
        places = splits.folders(boxes or (folder.pictures if truth else ()))
        chosen = splits.choose(self.source, places, self.split, splits.DEFAULT if truth else None)
        if chosen is None:
            if truth:
                splits.check_named(root, self.source, self.split, places)
            return None
        found = self._boxes(root, os.path.join(path, chosen), narrowed=True)
        starts = tuple(f"{place}/" for place in places if splits.is_sibling(place, chosen))
        # Those directly in the root have been named already.
        loose = (
            file for id, file in boxes.items() if not id.startswith(starts) and (path != root or "/" in id)
        )
        found.unread(list(filter(holds_rows, loose)), path, f"only {chosen} is read")
        return found

    def _voc_inside(self, root: str, folder: Folder, narrowed: bool) -> Found | None:
        """One split of the VOC dataset that lies anywhere in the folder, as VOC2007 does in VOCdevkit."""
        places = {os.path.dirname(path) for path in folder.xml.values()}
        listed = sorted(place for place in places if voc.is_annotations(place) and voc.split_lists(place))
        if narrowed or not listed or splits.are_several(splits.folders(folder.xml)):
            return None
        if len(places) > 1:
            first, second, *_ = (os.path.relpath(place, root) for place in sorted(places))
            raise InputError(
                f"{self.source} holds several sets of VOC XML, such as {first} and {second}, and lists of "
                "splits; give one dataset's folder",
                "split",
                self.source,
            )
        return self._voc_split(root, listed[0])

    def _voc_split(self, root: str, annotations: str) -> Found | None:
        """None if the dataset has no split to choose, so that all of it is read."""
        listings = voc.split_lists(annotations)
        # Whoever names the Annotations folder means all of it, unless it is known to hold several splits.
        whole = voc.is_annotations(root) and self.split is None and not splits.are_several(listings)
        if whole or not listings:
            return None
        return voc.split(self.source, annotations, listings, self.split or splits.DEFAULT)

    def _detect(self, folder: Folder) -> str | None:
        if folder.xml and not folder.text:
            self._truth_only("VOC XML")
        if not folder.xml or self.side != "truth":
            return None
        if folder.xml.keys() & folder.text.keys() or len(folder.text) > len(folder.xml):
            raise InputError(
                f"{self.source} holds both XML and text labels; choose with --truth-format (format=) "
                "voc or yolo",
                "format",
                self.source,
            )
        return "voc"

    def _truth_only(self, kind: str) -> None:
        if self.side != "truth":
            raise InputError(
                f"{self.source} is {kind}, which has no scores, so the arguments may be swapped; give the "
                "truth first",
                "argument",
                self.source,
            )


def lists_pictures(path: str) -> bool:
    return is_picture(first_line(path).strip('"'))
