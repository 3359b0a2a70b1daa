# The YOLO11n body under the RST head.
body: yolo11n-obb.yaml
