# The YOLO11x body under the RST head.
body: yolo11x-obb.yaml
