"""Writes a first corpus for each target. A seed's leading bytes choose the target's options."""

from pathlib import Path

RESULT = '{"image_id": 139, "category_id": 3, "bbox": [1.5, 20, 300.25, 4e1], "score": 0.8999999761581421}'
ANNOTATION = (
    '{"segmentation": [[1.5, 2, 3], [0]], "area": 7.25, "iscrowd": 0, "image_id": "a", "ignore": false, '
    '"bbox": [1, 2, 3, 4.5], "category_id": 1.0, "id": 7, "note": "}, {\\"image_id\\": 1", "rle": {"a": NaN}}'
)
OBJECT = (
    "<object><name>caf&#233; &amp; <![CDATA[<b>]]></name><difficult>1</difficult><!-- c -->"
    "<part><name>hand</name><bndbox><xmin>0</xmin></bndbox></part>"
    "<bndbox><xmin>1.5</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object>"
)
SIZE = "<size><width>5</width><height>6</height></size>"
POLYGONS = ["[[1, 0.5, 7.25, 1, 6, 4.9, 0, 3]]", "[[-2, 1, 900, 2, 3, 8], [0, 0, 0, 3, 4, 3, 4, 0]]"]
RUNS = ['{"size": [5, 9], "counts": "\\\\11"}', '{"counts": [6, 3, 2, 3, 0, 9, 22], "size": [5, 9]}']
POINTS = ["[1, 2, 2, 3.5, 4, 1]", "[1.25, 2e0, 0.9, 0, 0, 0]", "[0, 0, 0, 0, 0, 0]", "[[1, 2, 1], [3, 4, 2]]"]
CORNERS = ["[0, 0, 8, 0, 8, 4, 0, 4]", "[8, 4, 8, 0, 16, 0, 16, 4]", "[1, 1, 9, 0, 2, 2, 0, 9]"]
ODD_CORNERS = ["[0, 0, 8, 4, 8, 0, 0, 4]", "[0, 0, 1, 1, 2, 2, 3, 3]", "[9, 9, 9, 9, 9, 9, 9, 9]"]
TURNED = ["[4, 2, 8, 4, 0]", "[5, 2.5, 4, 9, 1.57]", "[12.1, 2, 8, 4, -0.01]", "[4, 2, 90, 0.01, 0.5]"]
SIX_POINTS = [f"[{', '.join([point[1:-1]] * 3)}]" for point in POINTS[:3]]
PAIRS = ["[1, 2, 3.5, 4]", "[[1, 2], [3, 4]]"]


def shaped(key: str, shapes: list[str], fields: str) -> str:
    records = (
        f'{{"image_id": 1, "category_id": 1, "{key}": {shape}, "score": 1{fields}}}' for shape in shapes
    )
    lists = '"neg_category_ids": [2], "not_exhaustive_category_ids": [1]'
    image = f'{{"id": 1, "width": 9, "height": 5, {lists}}}'
    return f'{{"images": [{image}], "annotations": [{", ".join(records)}]}}'


SEEDS = {
    "shapes": [
        shaped(key, shapes, fields)
        for key, shapes in [
            ("segmentation", POLYGONS + RUNS),
            ("segmentation", [*RUNS, '{"size": [5, 9], "counts": "632000h0"}']),
            ("keypoints", POINTS),
            ("poly", CORNERS + ODD_CORNERS),
            ("rbox", TURNED),
            ("segmentation", [f"[{CORNERS[0]}]", "[[0, 0, 8, 1, 7, 4, 1, 3, 0, 0]]"]),
            ("keypoints", PAIRS),
            ("keypoints", SIX_POINTS),
        ]
        for fields in (', "area": 9.5', ', "bbox": [1, 2, 3, 4], "iscrowd": 1, "num_keypoints": 1')
    ],
    "coco": [
        f"[{RESULT}, {RESULT},\n {RESULT}]",
        f"{RESULT}\n{RESULT}\n{RESULT}\n",
        f'{{"predictions": [{RESULT}, {RESULT}], "info": null}}',
        f'{{"images": [{{"id": "a", "file_name": "a.jpg", "width": 5, "height": 6}}], "annotations": '
        f'[{ANNOTATION}, {ANNOTATION}, {ANNOTATION}], "categories": [{{"id": 1, "name": "cat"}}]}}',
        shaped("bbox", TURNED, ', "angle": 0, "keypoints": []'),
        shaped("poly", CORNERS, ', "rbox": [1, 2, 3, 4, 5], "bbox": [1, 2, 3, 4], "obb": null'),
        shaped("keypoints", ["[]", "[]", *POINTS], ', "bbox": [1, 2, 3, 4], "attributes": {"rotation": 0}'),
        "0.5|123456.7|1e-7|0.30000001192092896|9007199254740993|-0.0|12",
    ],
    "text": [
        "0 0.5 0.5 0.25 1e-1 0.9\r\n\n3 .1 .2 .3 .4 1\n",
        "1.0 0.1 0.1 0.9 0.1 0.5 0.9\n0 .5 .5 .1 .1\n0 .5 .5 .1 .1\n# note",
        'traffic light 1 2 3 4 0,5 difficult\n"a b", 1, 2, 3, 4, .5\ncat;1,5;2;3;4;1;',
        "0 0.2 0.1 0.6 0.3 0.55 0.4 0.15 0.2 0.9\n1 0 0.1 0.3 0 0.4 0.2 0 0.4 0.8 7\n",
        "0 0.2 0.1 0.6 0.3 0.55 0.4 0.15 0.2 0.2 0.1\n1 0.1 0.1 0.9 0.1 0.5 0.9\n",
        "0 0.5 0.5 0.2 0.2 0.45 0.45 2 0.55 0.55 0\n1 0.5 0.5 0.1 0.1\n",
        "0 0.5 0.5 0.2 0.2 0.45 0.45 0.1 0.55 0.55 0.0123457 0.9\n",
        "0 0.8 0.3 0.2 0.2 0.75 0.25 0.85 0.35 0.9\n",
    ],
    "dota": [
        "imagesource:GoogleEarth\r\ngsd:0,146\r\n1 2 9.5 2 9.5 6 1 6 a 0\n0 0 4 4 4 0 0 4 a 2\n",
        "x1 y1 x2 y2\n1;2;9,5;2;9,5;6;1;6;small vehicle\n1,2,9,2,9,6,1,6,3,true",
        "a 0.9 1 2 9.5 2 9.5 6 1 6\na 1e-3 0 0 4 4 4 0 0 4\n",
        "# note\nnorth yard .5 -1 2 9 2 9 6 1 6\n",
    ],
    "table": [
        "filename,width,height,class,name,xmin,ymin,xmax,ymax,score\na.jpg,9,9,1,cat,1,2,3,4,.5\nb,,,,,,,,,\n",
        'sep=;\nTitle\n\nImage ID;a;b;file;bbox;Conf\r\n7.0;"x\ny";1;f;[1, 2, 3, 4];50 %\n;;\n',
        "image\twidth\theight\na\t1.234,5\t1 000\n",
        "a,1,2,3,4,0.5,cat\nb,,,,,,\n",
        "image,class,x1,y1,x2,y2,x3,y3,x4,y4,width,height\na,1,0,0,8,1,7.5,4,-1,3,9,9\nb,,,,,,,,,,,\n",
        "image;bbox;Angle (deg);rbox;poly\na;[1, 2, 3, 4];0,5;[1, 2, 3, 4, 5];[0 0 4 4 4 0 0 4]\n",
        "image,cx,cy,w,h,r\na,4,2,6,1.5,0.3\n",
        "4,2,6,1.5,30",
        "1.5,2,3e1,1.250,0.5\n0,0,10,.25,1\n",
    ],
    "ranked": [
        "0.87 stag beetle\n0.05 10\n0.05 café\n0.02 <b>\n0.00 #1\n",
        "\ufeff# best first\r\n0,5\tcat\r\n\r\n5e-1  dog ",
        "0.90 cat\n0.10 dog\n",
        "0 0.5 0.5 0.2 0.2 0.9\n",
    ],
    "voc": [
        f"<annotation>{SIZE}{OBJECT}{OBJECT}</annotation>",
        f'<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE a><annotation a="b">{OBJECT}<a/></annotation>',
    ],
}
OPTIONS = {
    "shapes": [bytes([mode, 200, 100]) for mode in (*range(128), 129, 133)],
    "coco": [bytes([mode, 60, 40]) for mode in range(128)],
    "text": [bytes([mode]) for mode in range(0, 256, 3)],
    "dota": [bytes([mode]) for mode in range(4)],
    "table": [bytes([mode]) for mode in range(32)],
    "ranked": [b""],
    "voc": [b""],
}

for target, seeds in SEEDS.items():
    folder = Path(__file__).parent / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        for options in OPTIONS[target]:
            (folder / f"seed-{number}-{options.hex()}").write_bytes(options + seed.encode())
