# The YOLO11s body under the RST head.
body: yolo11s-obb.yaml
