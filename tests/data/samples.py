"""Box R on a 1000 × 500 image, as each tool writes it: the label file's place, and its content."""

import json

ROW = "175 50 255 110 225 150 145 90"
_POINTS = [[175, 50], [255, 110], [225, 150], [145, 90]]
_SIZE = "<size><width>1000</width><height>500</height></size>"
_DIOR = "".join(
    f"<x_{corner}>{x}</x_{corner}><y_{corner}>{y}</y_{corner}>"
    for corner, (x, y) in zip(("left_top", "right_top", "right_bottom", "left_bottom"), _POINTS, strict=True)
)
_NUMBERED = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(_POINTS, 1))
_CLOSED = "".join(f"<point>{x},{y}</point>" for x, y in [*_POINTS, _POINTS[0]])
_ROTATION = "<attributes><attribute><name>rotation</name><value>36.8699</value></attribute></attributes>"
UPRIGHT = "<bndbox><xmin>150</xmin><ymin>75</ymin><xmax>250</xmax><ymax>125</ymax></bndbox>"
_STUDIO = {"x": 17.5, "y": 10, "width": 10, "height": 10, "rotation": 36.8699, "rectanglelabels": ["ship"]}


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 4, "file_name": "a.jpg", "width": 1000, "height": 500}],
            "categories": [{"id": 7, "name": "ship"}],
            "annotations": [{"id": 1, "image_id": 4, "category_id": 7, **annotation}],
        }
    )


def hrsc(x, y):
    box = "<mbox_cx>200</mbox_cx><mbox_cy>100</mbox_cy><mbox_w>100</mbox_w><mbox_h>50</mbox_h>"
    rest = f"<mbox_ang>0.643501</mbox_ang><header_x>{x}</header_x><header_y>{y}</header_y>"
    return f"<HRSC_Image><HRSC_Objects><HRSC_Object>{box}{rest}</HRSC_Object></HRSC_Objects></HRSC_Image>"


def voc(geometry):
    return f"<annotation>{_SIZE}<object><name>ship</name>{geometry}</object></annotation>"


FILES = {
    "yolo": ("labels/a.txt", "0 0.175 0.1 0.255 0.22 0.225 0.3 0.145 0.18\n"),
    "dota": ("labelTxt/a.txt", f"imagesource:drawn\ngsd:null\n{ROW} ship 0\n"),
    "icdar": ("gt/gt_a.txt", ROW.replace(" ", ",") + ",1,000\n"),
    "msra": ("images/a.gt", "0 0 150 75 100 50 0.643501\n"),
    "ucas": ("images/a.txt", "\t".join(f"{float(x):e}" for x in f"{ROW} 36.9 145 50 110 100".split()) + "\t\n"),
    "hrsc": ("Annotations/a.xml", hrsc(240, 130)),
    "dior": ("Annotations/a.xml", voc(f"<robndbox>{_DIOR}</robndbox>")),
    "rolabelimg": (
        "images/a.xml",
        voc("<robndbox><cx>200</cx><cy>100</cy><w>50</w><h>100</h><angle>2.214297</angle></robndbox>"),
    ),
    "cvat-voc": ("Annotations/a.xml", voc(UPRIGHT + _ROTATION)),
    "dronevehicle": ("images/a.xml", voc(f"<polygon>{_NUMBERED}</polygon>")),
    "voc-with-both": ("images/a.xml", voc(f"{UPRIGHT}<rotated_bndbox>{_NUMBERED}</rotated_bndbox>")),
    "fair1m": (
        "labelXml/a.xml",
        "<annotation><objects><object><coordinate>pixel</coordinate><possibleresult><name>ship</name>"
        f"</possibleresult><points>{_CLOSED}</points></object></objects></annotation>",
    ),
    "dota-numeric-class": ("labelTxt/a.txt", f"{ROW} 1 0\n"),
    "labelimg-obb": ("images/a.txt", "YOLO_OBB\n0 200.0 100.0 100.0 50.0 -36.8699\n"),
    "paddleocr": ("images/Label.txt", "images/a.jpg\t" + json.dumps([{"transcription": "WORD", "points": _POINTS}])),
    "cvat": (
        "annotations.xml",
        '<annotations><image name="a.jpg" width="1000" height="500">'
        '<box label="ship" xtl="150" ytl="75" xbr="250" ybr="125" rotation="36.8699"/></image></annotations>',
    ),
    "label-studio": (
        "export.json",
        json.dumps(
            [
                {
                    "data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"},
                    "annotations": [{"result": [{"original_width": 1000, "original_height": 500, "value": _STUDIO}]}],
                }
            ]
        ),
    ),
    "x-anylabeling": (
        "images/a.json",
        json.dumps({"shapes": [{"label": "ship", "shape_type": "rotation", "points": _POINTS, "direction": 0.6435}]}),
    ),
    "coco-polygon": ("instances.json", coco(segmentation=[[175, 50, 215, 80, 255, 110, 225, 150, 145, 90]])),
    "coco-rotation": (
        "instances.json",
        coco(segmentation=[], bbox=[150, 75, 100, 50], attributes={"rotation": 36.8699}),
    ),
}
