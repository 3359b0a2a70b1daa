# The YOLO11l body under the RST head.
body: yolo11l-obb.yaml
