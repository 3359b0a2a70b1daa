# The YOLO11m body under the RST head.
body: yolo11m-obb.yaml
